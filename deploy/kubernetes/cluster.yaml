# A standing cluster for the Dask operator. Its service is distembed-scheduler.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: distembed
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: distembed:0.3.0
          args: [dask, scheduler, --host, 0.0.0.0]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
            periodSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: distembed
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 4
    spec:
      containers:
        - name: worker
          image: distembed:0.3.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 8GiB]
          envFrom:
            - secretRef: {name: distembed-s3}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
