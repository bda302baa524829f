apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardcron-agent
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: agent}
      # Longer than --drain-timeout plus the 10 s for writing the last history records.
      terminationGracePeriodSeconds: 45
      containers:
        - name: agent
          image: shardcron
          args: [agent, --file=/etc/shardcron/jobs.yaml, "--metrics-listen=:9090", --drain-timeout=25s]
          envFrom:
            - configMapRef: {name: shardcron-cluster}
            - secretRef: {name: shardcron-agent, optional: true}
          ports:
            - {name: metrics, containerPort: 9090}
          # /healthz stays 200 while etcd is down, so an outage restarts no pod.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          # There is no CPU limit, because throttling can make the lease expire. The memory limit includes the scripts.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: jobs, mountPath: /etc/shardcron, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: jobs
          configMap: {name: shardcron-jobs}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shardcron-agent
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: agent}
