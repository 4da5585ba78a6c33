# docker build --target cpu -t linescan-aoi:cpu .      (or gpu)
# Neither image holds a configuration: mount one at /etc/linescan-aoi/station.toml.

FROM nvidia/cuda:13.0.1-devel-ubuntu24.04 AS gpu-build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ python3-dev python3-venv
COPY . /src
# pycuda is built from source, and links against the toolkit's stand-in for the driver.
ENV LIBRARY_PATH=/usr/local/cuda/lib64/stubs
RUN python3 -m venv /opt/linescan-aoi \
    && /opt/linescan-aoi/bin/pip install --no-cache-dir '/src[gpu]'

FROM python:3.11-slim-bookworm AS cpu-build
COPY . /src
RUN python3 -m venv /opt/linescan-aoi \
    && /opt/linescan-aoi/bin/pip install --no-cache-dir /src

FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS gpu
# The genicam package links against libpython.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 libpython3.12t64 \
    && rm -r /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /var/lib/linescan-aoi --no-create-home aoi \
    && install -d -o aoi -g aoi -m 0700 /var/lib/linescan-aoi /var/cache/linescan-aoi
COPY --from=gpu-build /opt/linescan-aoi /opt/linescan-aoi
COPY deploy/docker/healthcheck.py /opt/linescan-aoi/
ENV PATH=/opt/linescan-aoi/bin:$PATH CACHE_DIRECTORY=/var/cache/linescan-aoi PYTHONUNBUFFERED=1
USER 10001:10001
VOLUME ["/var/lib/linescan-aoi", "/var/cache/linescan-aoi"]
EXPOSE 8470
# The first start builds an engine.
HEALTHCHECK --interval=15s --start-period=15m CMD ["python", "/opt/linescan-aoi/healthcheck.py", "8470"]
ENTRYPOINT ["aoi"]
CMD ["serve", "--config", "/etc/linescan-aoi/station.toml", "--data-dir", "/var/lib/linescan-aoi", "--port", "8470"]

FROM python:3.11-slim-bookworm AS cpu
RUN useradd --uid 10001 --user-group --home-dir /var/lib/linescan-aoi --no-create-home aoi \
    && install -d -o aoi -g aoi -m 0700 /var/lib/linescan-aoi /var/cache/linescan-aoi
COPY --from=cpu-build /opt/linescan-aoi /opt/linescan-aoi
COPY deploy/docker/healthcheck.py /opt/linescan-aoi/
ENV PATH=/opt/linescan-aoi/bin:$PATH CACHE_DIRECTORY=/var/cache/linescan-aoi PYTHONUNBUFFERED=1
USER 10001:10001
VOLUME ["/var/lib/linescan-aoi", "/var/cache/linescan-aoi"]
EXPOSE 8470
HEALTHCHECK --interval=15s --start-period=5m CMD ["python", "/opt/linescan-aoi/healthcheck.py", "8470"]
ENTRYPOINT ["aoi"]
CMD ["serve", "--config", "/etc/linescan-aoi/station.toml", "--data-dir", "/var/lib/linescan-aoi", "--port", "8470"]
