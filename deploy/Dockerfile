# Debian, not Alpine: Temporal's worker needs glibc.
FROM node:22-slim
# The worker checks Temporal's TLS certificate against the system's roots.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*

USER node
WORKDIR /home/node/app
COPY --chown=node package.json package-lock.json .npmrc ./
# Development dependencies stay, because the example's model providers are among them.
RUN npm ci --ignore-scripts
COPY --chown=node . .
RUN npm run build
