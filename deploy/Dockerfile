# From the top of a clone: docker build -f deploy/Dockerfile -t distembed:0.3.0 .
FROM python:3.12-slim

ENV NUMBA_CACHE_DIR=/var/cache/distembed PYTHONUNBUFFERED=1
COPY pyproject.toml README.md /source/
COPY distembed /source/distembed
RUN pip install --no-cache-dir "/source[s3,plot]" \
    && useradd --uid 1000 --create-home distembed \
    && install -d -o distembed "$NUMBA_CACHE_DIR"

USER 1000
WORKDIR /home/distembed
# The demo compiles the kernels. A container on another kind of processor compiles them again.
RUN distembed demo && rm -r demo.zarr
CMD ["distembed", "--help"]
