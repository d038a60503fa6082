apiVersion: apps/v1
kind: Deployment
metadata:
  name: moonbus-gateway
spec:
  replicas: 2  # at most 4 in Socket Mode
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}  # a pod that cannot load its files replaces none
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: gateway}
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
        - name: gateway
          image: moonbus
          args: [gateway]
          envFrom:
            - configMapRef: {name: moonbus-settings}
            - secretRef: {name: moonbus}
          ports:
            - {name: http, containerPort: 3000}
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
          lifecycle:
            preStop:  # requests still arrive until every proxy has dropped the pod
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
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
  name: moonbus-gateway
spec:
  selector: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moonbus-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: gateway}
