package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"tacho/internal/contain"
	"tacho/store/record"
)

// Spans exports a span for each request, over OTLP. The SDK's queue drops spans
// when a collector is slow or down.
type Spans struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	rules    record.Rules
	guard    *contain.Guard
}

// NewSpans returns nil unless the standard OTEL_* variables ask for traces.
func NewSpans(version string, rules record.Rules, log *slog.Logger) (*Spans, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	chosen := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	wanted := strings.Contains(chosen, "otlp") || chosen == "" && setting("ENDPOINT") != ""
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	ctx := context.Background()
	// The specification's default endpoints are http://, but the SDK's use TLS.
	wantsTLS := setting("CERTIFICATE") != "" || setting("CLIENT_CERTIFICATE") != "" ||
		strings.EqualFold(setting("INSECURE"), "false")
	var httpOptions []otlptracehttp.Option
	var grpcOptions []otlptracegrpc.Option
	if setting("ENDPOINT") == "" && !wantsTLS {
		httpOptions = append(httpOptions, otlptracehttp.WithInsecure())
		grpcOptions = append(grpcOptions, otlptracegrpc.WithInsecure())
	}
	var exporter sdk.SpanExporter
	var err error
	switch protocol := strings.ToLower(cmp.Or(setting("PROTOCOL"), "http/protobuf")); protocol {
	case "http/protobuf":
		exporter, err = otlptracehttp.New(ctx, httpOptions...)
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx, grpcOptions...)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; set it to http/protobuf or grpc", protocol)
	}
	if err != nil {
		return nil, err
	}
	return newSpans(exporter, version, rules, log), nil
}

func newSpans(exporter sdk.SpanExporter, version string, rules record.Rules, log *slog.Logger) *Spans {
	// The SDK reports to a handler of the whole process, and would log each batch.
	rarely := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		// Its callers must not wait for the log.
		rarely.Do(func() { go log.Warn("spans were not exported; traffic is unaffected", "cause", err) })
	}))
	// Its error is a malformed variable, and the other attributes still hold.
	service, _ := resource.New(context.Background(),
		resource.WithAttributes(
			attribute.String("service.name", "tacho"),
			attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	guard := contain.NewGuard(log, "exporting spans")
	batcher := sdk.WithBatcher(guardedExporter{exporter: exporter, guard: guard})
	provider := sdk.NewTracerProvider(batcher, sdk.WithResource(service))
	return &Spans{provider: provider, tracer: provider.Tracer("tacho"), rules: rules, guard: guard}
}

// Request exports r as a child of the caller's span, if it named one.
func (s *Spans) Request(r *record.Request, traceparent, tracestate string) {
	s.guard.Do(func() { s.export(r, traceparent, tracestate) })
}

func (s *Spans) export(r *record.Request, traceparent, tracestate string) {
	operation := "chat"
	switch r.API {
	case record.Embeddings:
		operation = "embeddings"
	case record.Rerank, record.Score:
		operation = string(r.API) // the conventions have no name for them
	case record.Completions, record.OllamaGenerate, record.LlamaCppCompletion, record.SGLangGenerate:
		operation = "text_completion"
	default:
	}
	carrier := propagation.MapCarrier{"traceparent": traceparent, "tracestate": tracestate}
	parent := propagation.TraceContext{}.Extract(context.Background(), carrier)
	name := strings.TrimSpace(operation + " " + validText(r.Model))
	_, span := s.tracer.Start(parent, name, trace.WithTimestamp(r.StartedAt),
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(s.attributes(r, operation)...))
	if r.Outcome != record.OK {
		span.SetStatus(codes.Error, "")
		span.SetAttributes(attribute.String("error.type", string(r.Outcome)))
	}
	span.End(trace.WithTimestamp(r.Span().To))
}

// attributes follow the GenAI conventions where those have a name.
func (s *Spans) attributes(r *record.Request, operation string) (list []attribute.KeyValue) {
	add := func(known bool, kv attribute.KeyValue) {
		if known {
			list = append(list, kv)
		}
	}
	for key, text := range map[string]string{
		"gen_ai.operation.name":   operation,
		"gen_ai.provider.name":    cmp.Or(string(r.Runtime), "unknown"),
		"gen_ai.request.model":    r.Model,
		"gen_ai.response.model":   r.ServedModel,
		"tacho.id":                r.ID,
		"tacho.upstream":          r.Upstream,
		"tacho.client":            s.rules.Name(r),
		"tacho.preset":            r.Preset,
		"tacho.purpose":           r.Purpose,
		"tacho.truncated_by":      string(r.TruncatedBy),
		"tacho.completion_source": string(r.CompletionSource),
		"tacho.reasoning_source":  string(r.ReasoningSource),
	} {
		add(text != "", attribute.String(key, validText(text)))
	}
	for key, n := range map[string]record.Opt[int64]{
		"gen_ai.request.max_tokens":            r.MaxTokens,
		"gen_ai.request.choice.count":          r.Choices,
		"http.response.status_code":            r.Status,
		"gen_ai.usage.input_tokens":            r.PromptTokens,
		"gen_ai.usage.cache_read.input_tokens": r.CachedTokens,
		"gen_ai.usage.output_tokens":           r.CompletionTokens,
		"gen_ai.usage.reasoning.output_tokens": r.ReasoningTokens,
	} {
		add(n.Known, attribute.Int64(key, n.V))
	}
	add(r.Temperature.Known, attribute.Float64("gen_ai.request.temperature", r.Temperature.V))
	add(r.TopP.Known, attribute.Float64("gen_ai.request.top_p", r.TopP.V))
	add(r.TTFTMS.Known, attribute.Float64("gen_ai.response.time_to_first_chunk", r.TTFTMS.V/1000))
	add(r.Stream.Known, attribute.Bool("gen_ai.request.stream", r.Stream.V))
	reasons := []string{validText(r.FinishReason)}
	add(r.FinishReason != "", attribute.StringSlice("gen_ai.response.finish_reasons", reasons))
	add(r.Truncated.Known, attribute.Bool("tacho.truncated", r.Truncated.V))
	return list
}

// Close sends what is queued, unless the collector makes that slow.
func (s *Spans) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := s.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
