# From the repository's root: docker build -f deploy/Dockerfile -t otel-gpu:0.2.0 .
# Debian, not Alpine: NVML needs glibc.
ARG NODE_IMAGE=node:24.11.1-bookworm-slim

FROM ${NODE_IMAGE} AS pack
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm pack

FROM ${NODE_IMAGE}
WORKDIR /app
COPY --from=pack /source/*.tgz ./package.tgz
# A new volume takes its owner from the folder that it is mounted on.
RUN npm install --ignore-scripts ./package.tgz @opentelemetry/api@1.9.1 \
  && npm cache clean --force \
  && install -d -o node -g node /run/otel-gpu
COPY deploy/app/main.mjs ./
ENV PATH=/app/node_modules/.bin:$PATH
USER node
CMD ["otel-gpu", "serve"]
