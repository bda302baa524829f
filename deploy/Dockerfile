# From the repository's root: docker build -f deploy/Dockerfile -t shardcron .
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags=-s -o /out/shardcron ./cmd/shardcron

# Script jobs need /bin/sh, and HTTPS needs CA certificates. The binary has its own time zone data.
FROM alpine:3
COPY --from=build /out/shardcron /usr/local/bin/shardcron
# Kubernetes can verify runAsNonRoot only for a numeric user.
USER 65532:65532
# As PID 1 the command forwards signals and reaps orphans, so it needs no init.
ENTRYPOINT ["shardcron"]
CMD ["agent", "--file", "/etc/shardcron/jobs.yaml"]
