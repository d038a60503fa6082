# kubectl port-forward service/moonbus-console 9470
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moonbus-console
spec:
  replicas: 1  # more need MOONBUS_CONSOLE_TOKEN, or each makes up its own
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: console}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # their variables would start with MOONBUS_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # A ConfigMap cannot hold folders, so it holds an archive of handlers/ and moonbus.toml.
        - name: unpack
          image: moonbus
          command: [tar, -xzf, /archive/bot.tgz, -C, /bot]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: archive, mountPath: /archive}
            - {name: bot, mountPath: /bot}
      containers:
        - name: console
          image: moonbus
          args: [console]
          env:
            - {name: MOONBUS_CONSOLE_HOST, value: 0.0.0.0}
            - {name: MOONBUS_METRICS_PORT, value: "9464"}  # for the probes, which have no token
          envFrom:  # it can mask only the secrets that it is given
            - configMapRef: {name: moonbus-settings}
            - secretRef: {name: moonbus}
          ports:
            - {name: http, containerPort: 9470}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:  # not /readyz: when Redis is away, the console is there to say so
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext: *confined
          volumeMounts:
            - {name: bot, mountPath: /bot, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: archive, configMap: {name: moonbus-handlers}}
        - {name: bot, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: moonbus-console
spec:
  selector: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 9470, targetPort: http}
