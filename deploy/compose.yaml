# A scheduler, two workers and S3 on one machine. See docs/guides/deploying.md.
name: distembed

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: distembed
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Set S3_SECRET to a password for the local S3 server}

x-distembed: &distembed
  image: distembed:0.3.0
  pull_policy: never
  init: true
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1

services:
  s3:
    image: chrislusf/seaweedfs:latest
    command: server -s3 -dir=/data -ip.bind=0.0.0.0 -volume.max=0 -master.volumeSizeLimitMB=1024 -master.telemetry=false
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["objects:/data"]

  bucket:
    <<: *distembed
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('distembed', exist_ok=True)"]
    restart: on-failure:10
    depends_on: [s3]

  scheduler:
    <<: *distembed
    command: dask scheduler --host 0.0.0.0 --no-dashboard

  worker:
    <<: *distembed
    command: dask worker tcp://scheduler:8786 --nthreads 2 --memory-limit 4GB --no-dashboard
    restart: unless-stopped
    depends_on: [scheduler]
    deploy:
      replicas: 2
      resources:
        limits:
          memory: 4G

  client:
    <<: *distembed
    profiles: [client]
    entrypoint: distembed
    depends_on:
      worker:
        condition: service_started
      bucket:
        condition: service_completed_successfully

volumes:
  objects:
