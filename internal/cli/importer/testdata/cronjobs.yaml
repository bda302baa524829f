apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  crontab: |
    0 1 * * * /srv/not-a-job.sh
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: reindex
  namespace: search
spec:
  schedule: "30 2 */2 * MON"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 8
      parallelism: 2
      backoffLimitPerIndex: 1
      activeDeadlineSeconds: 3600
      template:
        spec:
          restartPolicy: Never
          volumes:
            - name: scratch
              emptyDir: {}
          containers:
            - name: reindex
              image: registry.example/search:4.1
              workingDir: /srv
              command: [/usr/bin/reindex]
              args: ["--part=$(JOB_COMPLETION_INDEX)", "--label", "café's $(REGION)"]
              env:
                - name: REGION
                  value: eu
                - name: DB_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: db, key: password}
                - name: DSN
                  value: postgres://app:$(DB_PASSWORD)@db.$(REGION)/search
---
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: cleanup}
    spec:
      schedule: "CRON_TZ=Asia/Tokyo 0 4 ? * *"
      suspend: true
      jobTemplate:
        spec:
          backoffLimit: 0
          template:
            spec:
              containers:
                - {name: main, image: busybox, command: [/bin/sh, -c, "date\n\nif true; then\n  echo $(hostname)\nfi\n"]}
  - apiVersion: batch/v1beta1
    kind: CronJob
    metadata: {name: sync-rates}
    spec:
      schedule: "@hourly"
      concurrencyPolicy: Replace
      jobTemplate:
        spec:
          template:
            spec:
              containers:
                - {name: main, image: "registry.example/rates:2", args: [--base, EUR]}
