apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardcron-console
spec:
  # The console sends the alerts, which two at once would duplicate.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: console}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: shardcron
          args: [console, "--listen=:8379", "--metrics-listen=:9090"]
          envFrom:
            - configMapRef: {name: shardcron-cluster}
            - secretRef: {name: shardcron-console}
          env:
            # Without this key the console would generate a token, and write it to the log.
            - name: SHARDCRON_TOKEN
              valueFrom:
                secretKeyRef: {name: shardcron-console, key: SHARDCRON_TOKEN}
          ports:
            - {name: http, containerPort: 8379}
            - {name: metrics, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: shardcron-console
spec:
  selector: {app.kubernetes.io/name: shardcron, app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 8379, targetPort: http}
