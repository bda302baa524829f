package importer

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// templatePattern matches the escape $${ of a templateString, or ${NAME} with an optional :-default.
var templatePattern = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}`)

var goConstants = map[any]string{job.MisfireAll: "MisfireAll", job.MisfireSkip: "MisfireSkip", job.AtMostOnce: "AtMostOnce"}

// formatStruct returns a literal of the root package's type typeName, with the fields of value that are set.
func (f *goFile) formatStruct(typeName string, value any) string {
	return "shardcron." + typeName + f.formatFields(reflect.ValueOf(value))
}

func (f *goFile) formatFields(structValue reflect.Value) string {
	var fields []string
	for i := range structValue.NumField() {
		if value := structValue.Field(i); !value.IsZero() && (value.Kind() != reflect.Map || value.Len() > 0) {
			fields = append(fields, structValue.Type().Field(i).Name+": "+f.formatValue(value))
		}
	}
	return formatElements(fields)
}

func formatElements(elements []string) string {
	if len(elements) == 0 {
		return "{}"
	}
	return "{\n" + strings.Join(elements, ",\n") + ",\n}"
}

func (f *goFile) formatValue(value reflect.Value) string {
	switch typed := value.Interface().(type) {
	case templateString:
		return f.formatTemplate(string(typed))
	case time.Duration:
		return f.formatDuration(typed)
	case time.Time:
		f.imports["time"] = true
		return typed.UTC().GoString()
	case job.Misfire, job.Delivery:
		return "shardcron." + goConstants[typed]
	case []job.Trigger:
		var triggers []string
		for _, trigger := range typed {
			triggers = append(triggers, f.formatFields(reflect.ValueOf(trigger)))
		}
		return "[]shardcron.Trigger" + formatElements(triggers)
	}
	var elements []string
	switch value.Kind() {
	case reflect.Struct:
		return "shardcron." + value.Type().Name() + f.formatFields(value)
	case reflect.Slice:
		for _, element := range value.Seq2() {
			elements = append(elements, f.formatValue(element))
		}
		return "[]string{" + strings.Join(elements, ", ") + "}"
	case reflect.Map:
		for key, element := range value.Seq2() {
			elements = append(elements, f.formatValue(key)+": "+f.formatValue(element))
		}
		slices.Sort(elements)
		return "map[string]string" + formatElements(elements)
	}
	return fmt.Sprintf("%#v", value)
}

func (f *goFile) formatDuration(duration time.Duration) string {
	f.imports["time"] = true
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{time.Hour, "Hour"}, {time.Minute, "Minute"}, {time.Second, "Second"}, {time.Millisecond, "Millisecond"}} {
		if duration%unit.length == 0 {
			return fmt.Sprintf("%d * time.%s", duration/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("time.Duration(%d)", duration)
}

// formatTemplate returns an expression that reads the variables of text from the environment.
func (f *goFile) formatTemplate(text string) string {
	var operands []string
	var literal string
	for {
		match := templatePattern.FindStringSubmatchIndex(text)
		if match == nil {
			break
		}
		if literal += text[:match[0]]; match[2] < 0 {
			literal, text = literal+"${", text[match[1]:]
			continue
		}
		if literal != "" {
			operands = append(operands, strconv.Quote(literal))
		}
		f.imports["os"] = true
		lookup := fmt.Sprintf("os.Getenv(%q)", text[match[2]:match[3]])
		if match[5] > match[4] {
			f.imports["cmp"] = true
			lookup = fmt.Sprintf("cmp.Or(%s, %q)", lookup, text[match[4]:match[5]])
		}
		operands, literal, text = append(operands, lookup), "", text[match[1]:]
	}
	if literal += text; literal != "" || len(operands) == 0 {
		operands = append(operands, strconv.Quote(literal))
	}
	return strings.Join(operands, " + ")
}

// listVariables returns a reference to each variable in templates. As in a jobs file, their values are redacted from output.
func listVariables(templates ...templateString) (variables []templateString) {
	for _, template := range templates {
		for _, match := range templatePattern.FindAllStringSubmatch(string(template), -1) {
			if match[1] != "" {
				variables = append(variables, templateString("${"+match[1]+"}"))
			}
		}
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}
