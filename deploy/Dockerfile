# For a CPU. From the top of a checkout: docker build -f deploy/Dockerfile -t emitscope .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md LICENSE /src/
COPY stream /src/stream
COPY engines /src/engines
COPY tools /src/tools
RUN python -m venv /opt/emitscope && /opt/emitscope/bin/pip install --no-cache-dir /src

FROM python:3.11-slim
RUN groupadd --gid 10001 emitscope && useradd --uid 10001 --gid 10001 --create-home --home-dir /var/lib/emitscope emitscope
COPY --from=build /opt/emitscope /opt/emitscope
USER 10001:10001
# History, captures and compiled kernels all go under the home folder, so the rest can be read-only.
ENV HOME=/var/lib/emitscope PATH=/opt/emitscope/bin:$PATH
WORKDIR /var/lib/emitscope
VOLUME /var/lib/emitscope
EXPOSE 5555 5556 8050 9400
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/health')"]
ENTRYPOINT ["emitscope"]
CMD ["run", "--metrics-host=0.0.0.0", "--dashboard-host=0.0.0.0"]
