FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/pawlwork
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN --mount=type=cache,target=/var/cache/pip \
    /opt/pawlwork/bin/pip install --cache-dir /var/cache/pip -c constraints.txt '.[knowledge,cluster]'

# The embedder is part of the image, so that no pod downloads it.
ARG EMBEDDER=all-MiniLM-L6-v2
RUN HF_HOME=/opt/models /opt/pawlwork/bin/pawl kb init template embedding --embedder "$EMBEDDER" \
    && chmod -R a+rX /opt/models

# The ACP adapters of coding agents need Node 22, which Debian does not have yet.
FROM node:22-trixie-slim AS node

FROM python:3.13-slim-trixie
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git git-lfs libatomic1 libstdc++6 make openssh-client tini \
    && git lfs install --system --skip-repo \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/pawl pawl
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx
COPY --from=build /opt /opt
# Last on PATH, so that a project's `python` and `pip` are not Pawlwork's own.
ENV PATH=$PATH:/opt/pawlwork/bin HF_HOME=/opt/models
USER 10001:10001
WORKDIR /var/lib/pawl
# tini reaps the processes that a run's commands leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["pawl", "--help"]
