# A nightly rebuild within one pod. To use cluster.yaml, add its scheduler to the configuration.
apiVersion: v1
kind: ConfigMap
metadata:
  name: distembed-rebuild
data:
  rebuild.toml: |
    corpus = ["s3://my-bucket/text"]
    output = "s3://my-bucket/vectors"
    release.refit_after = 0.2
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: distembed-rebuild
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      backoffLimit: 6
      activeDeadlineSeconds: 72000  # A run that hangs must not block the next night's.
      podFailurePolicy:
        rules:
          - action: FailJob  # Bad input and a refused release need a person.
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 120
          containers:
            - name: rebuild
              image: distembed:0.3.0
              args: [distembed, rebuild, /etc/distembed/rebuild.toml, --json-logs, --workers=4]
              envFrom:
                - secretRef: {name: distembed-s3}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              volumeMounts:
                - {name: config, mountPath: /etc/distembed, readOnly: true}
          volumes:
            - name: config
              configMap: {name: distembed-rebuild}
