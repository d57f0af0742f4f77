apiVersion: v2
name: mqgate
description: An authorization gateway for message brokers
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
