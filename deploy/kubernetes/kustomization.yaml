# Needs the Secret `moonbus` and the ConfigMap `moonbus-handlers`; docs/operations.md has the commands.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [gateway.yaml, worker.yaml, console.yaml, redis.yaml]

images:
  - name: moonbus
    newName: registry.example.com/moonbus  # where you pushed the image of deploy/Dockerfile
    newTag: 0.3.0

configMapGenerator:
  - name: moonbus-settings  # the Secret's variables win over these
    literals:
      - REDIS_URL=redis://moonbus-redis:6379
