# From the repository's root: docker build -f deploy/Dockerfile -t moonbus .
FROM python:3.11-slim AS build
ARG EXTRAS=charts,otel
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY deploy/slack-manifest.yaml deploy/slack-agent-manifest.yaml deploy/
COPY handlers handlers
COPY worker worker
RUN python -m venv /opt/moonbus && /opt/moonbus/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
# For Chinese, Japanese and Korean in a chart's labels.
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-wqy-microhei && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home --home-dir /bot moonbus
COPY --from=build /opt/moonbus /opt/moonbus
ENV PATH=/opt/moonbus/bin:$PATH MOONBUS_HOST=0.0.0.0 MPLCONFIGDIR=/tmp/matplotlib
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
# Mount handlers/ and moonbus.toml here. Without them, the shipped handlers run.
WORKDIR /bot
EXPOSE 3000 9464 9470
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["moonbus"]
CMD ["worker"]
