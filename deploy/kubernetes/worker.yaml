apiVersion: apps/v1
kind: Deployment
metadata:
  name: moonbus-worker
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}  # a pod that cannot load its files replaces none
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 30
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
        - name: worker
          image: moonbus
          args: [worker]
          envFrom:
            - configMapRef: {name: moonbus-settings}
            - secretRef: {name: moonbus}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:  # not /readyz: a restart does not mend Redis
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1536Mi}  # Lua alone may take 512 MB
          securityContext: *confined
          volumeMounts:
            - {name: bot, mountPath: /bot, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: archive, configMap: {name: moonbus-handlers}}
        - {name: bot, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Scales on the backlog. docs/operations.md has the prometheus-adapter rule that provides the metric;
# without it, the two workers stay.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: moonbus-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: moonbus-worker}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric: {name: moonbus_runnable_events}
        target: {type: AverageValue, averageValue: "180"}  # 70% of MOONBUS_CONCURRENCY
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moonbus-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: worker}
