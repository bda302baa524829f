package console

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
	"github.com/shardcron/shardcron/sharding/status"
)

// jsonObject is a node of the OpenAPI document.
type jsonObject = map[string]any

// schemaBuilder derives JSON schemas from Go types, and accumulates errors in err.
type schemaBuilder struct {
	options    jsonschema.ForOptions
	components map[string]*jsonschema.Schema
	err        error
}

func newSchemaBuilder() *schemaBuilder {
	b := &schemaBuilder{components: map[string]*jsonschema.Schema{}}
	b.options.TypeSchemas = map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():          {Type: "string", Format: "date-time"},
		reflect.TypeFor[int]():                {Type: "integer", Format: "int64"},
		reflect.TypeFor[int64]():              {Type: "integer", Format: "int64"},
		reflect.TypeFor[time.Duration]():      {Type: "integer", Format: "int64"},
		reflect.TypeFor[[]byte]():             {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[json.RawMessage]():    {Type: "object"},
		reflect.TypeFor[jsonObject]():         {Type: "object"},
		reflect.TypeFor[job.Misfire]():        newEnumSchema(job.MisfireCoalesce.String(), job.MisfireAll.String(), job.MisfireSkip.String()),
		reflect.TypeFor[job.Delivery]():       newEnumSchema(job.AtLeastOnce.String(), job.AtMostOnce.String()),
		reflect.TypeFor[shardcron.JobState](): newEnumSchema(status.States()...),
		reflect.TypeFor[job.TaskState]():      newEnumSchema(job.TaskPending, job.TaskFailed),
		reflect.TypeFor[job.TaskStatus](): newEnumSchema(job.TaskEnqueued, job.TaskReplaced, job.TaskExists, job.TaskCancelled, job.TaskRetried,
			job.TaskNotFound, job.TaskTooLate, job.TaskRejected, job.TaskUnknown),
	}
	// Shared types become components, each listed after those that it contains. Their Go names are the published schema names.
	for _, value := range []any{
		schedule.Calendar{}, job.Counts{}, job.Result{}, job.Job{}, shardcron.Ticket{}, shardcron.Reply{}, shardcron.Finding{}, history.Record{},
		shardcron.Failure{},
	} {
		t := reflect.TypeOf(value)
		b.components[t.Name()] = b.buildSchema(t)
		b.options.TypeSchemas[t] = &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
	}
	return b
}

func newEnumSchema[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

func (b *schemaBuilder) buildSchema(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	schema, err := jsonschema.ForType(t, &b.options)
	if err != nil {
		b.err = errors.Join(b.err, err)
		return &jsonschema.Schema{}
	}
	if version := schema.Properties["version"]; version != nil {
		disallowNull(version) // precondition.Version is a pointer only to detect its absence
	}
	return schema
}

func disallowNull(schema *jsonschema.Schema) *jsonschema.Schema {
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	return schema
}

func (b *schemaBuilder) buildBody(description string, t reflect.Type) jsonObject {
	return jsonObject{"description": description, "content": jsonObject{"application/json": jsonObject{"schema": b.buildSchema(t)}}}
}

func (b *schemaBuilder) buildOperation(rt route) jsonObject {
	operation := jsonObject{
		"operationId": rt.operationID, "summary": rt.summary,
		"responses": jsonObject{"200": b.buildBody("Success.", rt.outputType), "default": jsonObject{"$ref": "#/components/responses/Failure"}},
	}
	if rt.isWrite {
		operation["description"] = "Forbidden to read-only users, and logged."
	}
	parameters := []jsonObject{}
	if strings.Contains(rt.path, "{name}") {
		parameters = append(parameters, jsonObject{
			"name": "name", "in": "path", "required": true, "schema": jsonObject{"type": "string"},
			"description": "Percent-encoded. If a proxy would alter it, write - here and give it in the query as name.",
		})
	}
	if !rt.hasBody() {
		query := b.buildSchema(rt.inputType)
		for _, name := range slices.Sorted(maps.Keys(query.Properties)) {
			parameters = append(parameters, jsonObject{
				"name": name, "in": "query", "required": slices.Contains(query.Required, name), "schema": disallowNull(query.Properties[name]),
			})
		}
	} else if rt.inputType != reflect.TypeFor[empty]() {
		operation["requestBody"] = b.buildBody("An empty body is read as {}.", rt.inputType)
	}
	operation["parameters"] = parameters
	return operation
}

func (s *apiServer) getOpenAPIDocument(*request, empty) (jsonObject, error) {
	builder, paths := newSchemaBuilder(), map[string]jsonObject{}
	for _, rt := range s.listRoutes() {
		path := "/" + strings.TrimPrefix(rt.path, apiRoot)
		if paths[path] == nil {
			paths[path] = jsonObject{}
		}
		paths[path][strings.ToLower(rt.method)] = builder.buildOperation(rt)
	}
	return jsonObject{
		"openapi":  "3.1.0",
		"info":     jsonObject{"title": "shardcron", "version": "1"},
		"servers":  []jsonObject{{"url": "."}},
		"security": []jsonObject{{"token": []string{}}},
		"paths":    paths,
		"components": jsonObject{
			"schemas":         builder.components,
			"responses":       jsonObject{"Failure": builder.buildBody("The request was rejected or failed.", reflect.TypeFor[errorResponse]())},
			"securitySchemes": jsonObject{"token": jsonObject{"type": "http", "scheme": "bearer"}},
		},
	}, builder.err
}
