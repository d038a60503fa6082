# One Redis with an append-only file. To use another, leave this file out and put REDIS_URL in the Secret.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: moonbus-redis
spec:
  serviceName: moonbus-redis
  selector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7-alpine
          args: [--appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi}  # rewriting the file can double its memory
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: moonbus-redis
spec:
  selector: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379}
---
# It has no password, and whoever can write to it can speak as any user.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moonbus-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: moonbus, app.kubernetes.io/component: redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: moonbus}
      ports:
        - {port: 6379}
