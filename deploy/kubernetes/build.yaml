# One build on the cluster of cluster.yaml. A pod that fails resumes where it stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: distembed-build
spec:
  backoffLimit: 6
  activeDeadlineSeconds: 86400
  podFailurePolicy:
    rules:
      - action: FailJob  # Bad input does not mend itself.
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: build
          image: distembed:0.3.0
          args:
            - distembed
            - build
            - s3://my-bucket/text
            - --output=s3://my-bucket/model
            - --scheduler=tcp://distembed-scheduler:8786
          envFrom:
            - secretRef: {name: distembed-s3}
          resources:
            requests: {cpu: "1", memory: 2Gi}
