# Scrapes the pods of deploy/kubernetes. The rules and the dashboard expect one scrape job for each shardcron cluster.
rule_files: [rules.yml]
scrape_configs:
  - job_name: shardcron
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [shardcron]}
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: shardcron;metrics
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
