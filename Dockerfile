FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/graphmem \
 && /opt/graphmem/bin/pip install --no-cache-dir --constraint constraints.txt ".[mcp]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home graphmem \
 && install -d -o graphmem -g graphmem /data
COPY --from=build /opt/graphmem /opt/graphmem
ENV PATH=/opt/graphmem/bin:$PATH \
    GRAPHMEM_STORE=/data \
    HF_HUB_DISABLE_TELEMETRY=1
USER 10001
WORKDIR /home/graphmem
# This checks the install and fetches the default embedder, so a container starts offline.
RUN graphmem doctor
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["graphmem"]
CMD ["serve", "--host", "0.0.0.0"]
