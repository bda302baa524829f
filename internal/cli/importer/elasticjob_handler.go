package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// parseHandler fills in the script or the request from the job's props.
func (p *jobParser) parseHandler() {
	_, hasCommand := p.props["script.command.line"]
	_, hasURI := p.props["http.uri"]
	_, hasURL := p.props["http.url"] // a common spelling
	switch {
	case p.externalCode != nil:
	case p.class != "":
		p.externalCode = newClassCode(p.class)
	case p.kind == "SCRIPT" || p.kind == "" && hasCommand:
		args, isTerminated := splitCommandLine(p.takeProp("script.command.line", false))
		p.Script.Args = args
		if !isTerminated {
			p.skipf("script.command.line has a quote that is not closed")
		}
		if len(args) > 0 && strings.Contains(args[0], "/") && !strings.HasPrefix(args[0], "/") {
			p.addNote(p.position, "job %q: %s is now relative to the jobs file's directory; set dir to change that", p.Name, args[0])
		}
	case p.kind == "HTTP" || p.kind == "" && (hasURI || hasURL):
		p.parseHTTP()
	case p.kind != "":
		p.skipf("its type %q is neither SCRIPT nor HTTP", p.kind)
	case p.config != nil:
		p.skipf("it has no class or type; if these are changes to another job, give them exactly its name")
	default:
		p.externalCode = &externalCode{"Java code", string(p.Name)}
	}
	for _, name := range slices.Sorted(maps.Keys(p.props)) {
		advice := noEquivalent + ", and is not copied to data in case it is a secret"
		if name == "streaming.process" {
			advice = "in Go it is Dataflow.Streaming"
		}
		p.addNote(p.props[name].position, "the prop %s is omitted: %s", name, advice)
	}
}

// takeProp removes a prop and returns its value.
func (p *jobParser) takeProp(prop string, inRequest bool) string {
	defer delete(p.props, prop)
	return p.resolveValue(p.props[prop], inRequest)
}

func (p *jobParser) parseHTTP() {
	p.HTTP = &httpSpec{
		URL:    quotedString(cmp.Or(p.takeProp("http.uri", true), p.takeProp("http.url", true))),
		Method: strings.ToUpper(p.takeProp("http.method", false)),
	}
	if p.HTTP.Method == "" {
		p.skipf("it has no http.method")
	}
	// ElasticJob sends its data with these methods only.
	if slices.Contains([]string{"POST", "PUT", "DELETE"}, p.HTTP.Method) {
		p.HTTP.Body = quotedString(p.takeProp("http.data", true))
	}
	if contentType := p.takeProp("http.content.type", false); contentType != "" || p.HTTP.Body != "" {
		p.HTTP.Headers = map[string]literalString{"Content-Type": literalString(cmp.Or(contentType, "application/x-www-form-urlencoded"))}
	}
	connectTimeout := p.takeMilliseconds("http.connect.timeout.milliseconds", 3000)
	readTimeout := p.takeMilliseconds("http.read.timeout.milliseconds", 5000)
	if connectTimeout > 0 {
		p.HTTP.ConnectTimeout = connectTimeout.String()
	}
	if readTimeout > 0 {
		p.HTTP.Timeout = (connectTimeout + readTimeout).String()
	} else {
		p.addNote(p.position, "job %q had no read timeout, and now times out after 1m unless timeout is set", p.Name)
	}
}

// splitCommandLine splits as ElasticJob does: at spaces outside quotes, with no escapes. It
// returns false if a quote is left open.
func splitCommandLine(line string) (args []string, ok bool) {
	var (
		arg        strings.Builder
		quote      rune
		inArgument bool
	)
	for _, r := range strings.TrimSpace(line) + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
			inArgument = true
		case quote == 0 && r == ' ':
			if inArgument {
				args = append(args, arg.String())
				inArgument = false
				arg.Reset()
			}
		default:
			arg.WriteRune(r)
			inArgument = true
		}
	}
	return args, quote == 0
}
