apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shardcron-etcd
spec:
  replicas: 3
  serviceName: shardcron-etcd
  # No member is ready until a majority has started.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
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
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.7.5
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD_NAME).shardcron-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).shardcron-etcd:2380
            - --initial-cluster=shardcron-etcd-0=http://shardcron-etcd-0.shardcron-etcd:2380,shardcron-etcd-1=http://shardcron-etcd-1.shardcron-etcd:2380,shardcron-etcd-2=http://shardcron-etcd-2.shardcron-etcd:2380
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=5m
            - --quota-backend-bytes=2147483648
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: health, containerPort: 2381}
          # /livez needs no quorum, so the loss of one restarts no member.
          startupProbe:
            httpGet: {path: /livez, port: health}
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi} # the quota, a copy during defragmentation, and the log
---
apiVersion: v1
kind: Service
metadata:
  name: shardcron-etcd
spec:
  clusterIP: None
  # Members must resolve each other before they are ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
  ports:
    - {name: client, port: 2379, targetPort: client}
    - {name: peer, port: 2380, targetPort: peer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shardcron-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
---
# This etcd has no TLS and no authentication, so only this policy keeps other pods out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardcron-etcd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: client}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: shardcron}
    - ports: [{port: peer}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: etcd}
    - ports: [{port: health}]
