package console

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
)

// Config configures a [Console]'s data sources and authentication. Only Client is required.
type Config struct {
	// Client selects the namespace to operate on. The console does not close it.
	Client *shardcron.Client
	// History adds output, durations and older runs. Without it the console shows only the outcomes kept in etcd.
	History *history.Reader
	// Namespace is shown at the top of each page, to distinguish consoles.
	Namespace string

	// Token grants full access. If it is empty and there is no Authorize, one is generated; see
	// [Console.LoginLink].
	Token string
	// ReadOnlyToken grants read-only access.
	ReadOnlyToken string
	// Authorize is the host application's authentication. It is called for each API request that has
	// neither token. An error rejects the request with 401, and is not sent to the client.
	Authorize func(*http.Request) (User, error)

	// Logger receives the audit log of changes. The default is slog.Default().
	Logger *slog.Logger
}

// Console is an http.Handler. It can be mounted under any prefix, with or without http.StripPrefix.
type Console struct {
	token  string
	api    http.Handler
	assets assetMap
}

// New validates config and returns a console. It does no I/O.
func New(config Config) (*Console, error) {
	// A token that was read from a file often ends in a line break.
	token, readOnlyToken := strings.TrimSpace(config.Token), strings.TrimSpace(config.ReadOnlyToken)
	errs := []error{validateToken("Token", token), validateToken("ReadOnlyToken", readOnlyToken)}
	if config.Client == nil {
		errs = append(errs, errors.New("console: Client is required"))
	}
	if token != "" && token == readOnlyToken {
		errs = append(errs, errors.New("console: Token and ReadOnlyToken must differ"))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if token == "" && config.Authorize == nil {
		token = rand.Text()
	}
	server := &apiServer{
		client: config.Client, history: config.History, namespace: config.Namespace,
		authenticator: authenticator{token: token, readOnlyToken: readOnlyToken, authorize: config.Authorize},
		logger:        cmp.Or(config.Logger, slog.Default()),
	}
	server.viewCache.load, server.skipsCache.load = server.loadClusterView, server.loadSkips
	server.pipelineCache.load, server.poolsCache.load = server.loadAllPipelines, config.Client.ListPools
	server.queuesCache.load, server.queuesCache.ttlFactor = config.Client.ListQueues, queuesTTLFactor
	return &Console{token: token, api: server.newMux(), assets: loadAssets()}, nil
}

// Token returns the full-access token, configured or generated. It is empty if there is none.
func (c *Console) Token() string { return c.token }

// LoginLink returns a link that opens the console, logged in with [Console.Token]. base is the
// console's address, such as "http://127.0.0.1:8080". The token is in the link's fragment, which
// browsers do not send; the page removes it from the address bar.
func (c *Console) LoginLink(base string) string {
	link := strings.TrimSuffix(base, "/") + "/"
	if c.token == "" {
		return link
	}
	return link + "#token=" + url.QueryEscape(c.token)
}

const (
	apiRoot = "/api/v1/"

	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// ServeHTTP dispatches to the API, an asset or the page by the path's suffix, so it works under any prefix.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")

	path := r.URL.EscapedPath()
	if !strings.HasPrefix(path, "/") {
		path = "/" + path // the stripped prefix ended in a slash, or was the whole path
	}
	apiIndex := strings.LastIndex(path, apiRoot)
	directory, name, _ := strings.CutLast(path, "/")
	if file, found := c.assets[name]; found && strings.HasSuffix(directory, "/assets") {
		file.ServeHTTP(w, r)
	} else if apiIndex >= 0 && !strings.HasSuffix(path, "/") {
		c.api.ServeHTTP(w, cloneWithPath(r, path[apiIndex:]))
	} else {
		c.assets.servePage(w, r)
	}
}

// cloneWithPath returns a copy of r with escapedPath, which is a suffix of its own escaped path.
func cloneWithPath(r *http.Request, escapedPath string) *http.Request {
	r = r.Clone(r.Context())
	// ServeMux treats a %2F segment as a trailing slash, so the name "/" is moved to the query.
	if before, after, found := strings.Cut(escapedPath+"/", "/%2F/"); found {
		escapedPath = strings.TrimSuffix(before+"/-/"+after, "/")
		r.URL.RawQuery = "name=%2F&" + r.URL.RawQuery
	}
	r.URL.RawPath = escapedPath
	r.URL.Path, _ = url.PathUnescape(escapedPath) // cannot fail: a valid path was cut at a slash
	return r
}
