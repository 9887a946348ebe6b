# Millrace with no DAGs. From the root of a clone: docker build -f deploy/Dockerfile -t millrace .
FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY . .
# Packing builds it.
RUN npm ci --ignore-scripts --no-audit --no-fund && mkdir /package && npm pack --silent --pack-destination /package

FROM node:22-bookworm-slim
# Optional drivers, such as: --build-arg DRIVERS="@kubernetes/client-node@1.4.0 mysql2"
ARG DRIVERS=""
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini && rm -rf /var/lib/apt/lists/*
RUN --mount=from=build,source=/package,target=/package \
    npm install --prefix /opt/millrace --no-audit --no-fund /package/millrace-*.tgz $DRIVERS \
    && npm cache clean --force \
    && install -d -o node -g node /project /var/lib/millrace
ENV PATH=/opt/millrace/node_modules/.bin:$PATH MILLRACE_HOME=/var/lib/millrace MILLRACE_HOST=0.0.0.0
USER node
WORKDIR /project
EXPOSE 8080
# tini reaps what tasks leave behind, and lets a worker's watchdog kill the worker.
ENTRYPOINT ["tini", "--", "millrace"]
CMD ["standalone"]
