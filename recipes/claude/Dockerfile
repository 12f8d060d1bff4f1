# The image for Claude Code. `outcall run claude` builds it again whenever this folder changes.
# Set an ARG under `build_args` in agent.yaml, or with --build-arg.
ARG BASE_IMAGE=node:26-bookworm-slim
FROM ${BASE_IMAGE}

# Outcall passes the `packages` of agent.yaml.
ARG PACKAGES=
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bash ca-certificates curl gh git openssh-client ${PACKAGES} \
 && rm -rf /var/lib/apt/lists/*

ARG VERSION=latest
RUN npm install --global --no-audit --no-fund "@anthropic-ai/claude-code@${VERSION}" \
 && npm cache clean --force \
 && claude --version
