# docs/deployment.md has the commands, and the Secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shardcron
resources:
  - etcd.yaml
  - agent.yaml
  - console.yaml
images:
  - name: shardcron
    newName: registry.example.com/shardcron # your image, built from deploy/Dockerfile
    newTag: "1"
# A generated name includes a hash of the content, so a change rolls the pods.
configMapGenerator:
  - name: shardcron-jobs
    files: [jobs.yaml]
  - name: shardcron-cluster
    literals:
      - SHARDCRON_NAMESPACE=default
      - SHARDCRON_ENDPOINTS=shardcron-etcd-0.shardcron-etcd:2379,shardcron-etcd-1.shardcron-etcd:2379,shardcron-etcd-2.shardcron-etcd:2379
