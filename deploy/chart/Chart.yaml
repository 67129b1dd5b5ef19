apiVersion: v2
name: pawlwork
description: Pawlwork's workers, MCP server, support API and dashboard
version: 0.1.0
kubeVersion: ">=1.30.0-0"
