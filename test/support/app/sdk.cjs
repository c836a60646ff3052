// The parts of the SDK that apps under test use.
const { OTLPTraceExporter } = require('@opentelemetry/exporter-trace-otlp-proto');
const { MeterProvider, MetricReader } = require('@opentelemetry/sdk-metrics');
const { NodeSDK } = require('@opentelemetry/sdk-node');
const tracing = require('@opentelemetry/sdk-trace-node');

module.exports = { ...tracing, MeterProvider, MetricReader, NodeSDK, OTLPTraceExporter };
