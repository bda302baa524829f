package console

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// chromium is the browser that all tests share. requireBrowser starts it on first use.
var chromium struct {
	once     sync.Once
	launcher *launcher.Launcher
	browser  *rod.Browser
}

// unusedChromiumFeatures start further renderer processes for each incognito window, which cost more CPU time than most tests.
var unusedChromiumFeatures = []string{
	"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI", "WebUIReloadButton", "PreloadTopChromeWebUI",
	"SpareRendererForSitePerProcess",
}

func TestMain(m *testing.M) {
	testutil.RunWithParallelism(m, 4)
	if chromium.launcher != nil {
		chromium.launcher.Kill()
		chromium.launcher.Cleanup()
	}
}

func requireBrowser(t testing.TB) *rod.Browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	chromium.once.Do(func() {
		chromium.launcher = launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
			Set("hide-scrollbars").Set("disable-gpu").Set("disable-quic").Set("force-prefers-reduced-motion").
			Set("disable-background-networking").Set("disable-component-update").Set("disable-sync").
			Append("disable-features", unusedChromiumFeatures...)
		chromium.browser = rod.New().ControlURL(chromium.launcher.MustLaunch()).NoDefaultDevice().MustConnect()
	})
	return chromium.browser
}

// browserPage is an incognito tab. The test fails if the page throws an exception, violates the
// content security policy or sends a request to another server.
type browserPage struct {
	*rod.Page
	t       testing.TB
	baseURL string
}

func (f *fixture) openPage() *browserPage {
	browser := requireBrowser(f.t).MustIncognito()
	page := browser.MustPage().MustSetViewport(1280, 876, 1, false)
	pageErrors := testutil.NewLogBuffer(f.t, "page errors")
	eventPage, stopEvents := page.WithCancel()
	dispatchEvents := eventPage.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			fmt.Fprintln(pageErrors, e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Level == proto.LogLogEntryLevelError && !strings.Contains(e.Entry.URL, apiRoot) {
				fmt.Fprintln(pageErrors, e.Entry.Text, e.Entry.URL)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if url := e.Request.URL; !strings.HasPrefix(url, f.baseURL) && !strings.HasPrefix(url, "data:") || strings.Contains(url, "token") {
				fmt.Fprintln(pageErrors, "requested", url)
			}
		})
	var listener sync.WaitGroup
	listener.Go(dispatchEvents)
	f.t.Cleanup(func() {
		stopEvents()
		listener.Wait()
		browser.MustClose()
		assert.Empty(f.t, pageErrors.String(), "page errors")
	})
	return &browserPage{page, f.t, f.baseURL}
}

// openLoggedInPage opens the console through its login link.
func (f *fixture) openLoggedInPage() *browserPage {
	page := f.openPage()
	page.MustNavigate(f.console.LoginLink(f.baseURL))
	page.waitForText("h1", "Overview")
	return page
}

// openRoute navigates to a route such as "job?name=settle".
func (page *browserPage) openRoute(route string) {
	page.MustEval(`route => { location.hash = '#/' + route }`, route)
}

// pollJS calls a condition for up to a second. Polling inside the page avoids a DevTools round trip for each call.
const pollJS = `async (...args) => {
	for (const deadline = Date.now() + 1000; !(%s)(...args); await new Promise(resolve => setTimeout(resolve, 25))) {
		if (Date.now() > deadline) return false;
	}
	return true;
}`

// waitForCondition waits for a synchronous JavaScript function to return true.
func (page *browserPage) waitForCondition(condition string, args ...any) {
	page.t.Helper()
	for deadline := time.Now().Add(testutil.WaitTimeout); ; time.Sleep(30 * time.Millisecond) {
		result, err := page.Eval(fmt.Sprintf(pollJS, condition), args...)
		if err == nil && result.Value.Bool() {
			return
		}
		if time.Now().After(deadline) {
			pageText := page.MustEval(`() => document.body.innerText`).Str()
			page.t.Fatalf("timed out waiting for %s %q (%v) on this page:\n%s", condition, args, err, pageText)
		}
	}
}

const findElementJS = `(selector, text) => [...document.querySelectorAll(selector)].find(e => e.textContent.includes(text))`

// waitForText waits for an element that matches selector and contains text.
func (page *browserPage) waitForText(selector, text string) {
	page.t.Helper()
	page.waitForCondition(`(...args) => Boolean((`+findElementJS+`)(...args))`, selector, text)
}

func (page *browserPage) waitForCount(selector string, expected int) {
	page.t.Helper()
	page.waitForCondition(`(selector, n) => document.querySelectorAll(selector).length === n`, selector, expected)
}

func (page *browserPage) findElement(selector, text string) *rod.Element {
	page.t.Helper()
	page.waitForText(selector, text)
	return page.Timeout(testutil.WaitTimeout).MustElementByJS(findElementJS, selector, text)
}

func (page *browserPage) clickElement(selector, text string) {
	page.t.Helper()
	page.findElement(selector, text).MustClick()
}

// requireInViewport requires that the element is visible without scrolling.
func (page *browserPage) requireInViewport(selector, text string) {
	page.t.Helper()
	isVisible := page.findElement(selector, text).MustEval(`() => {
		const {x, y, width, height} = this.getBoundingClientRect();
		return this.contains(document.elementFromPoint(x + width / 2, y + height / 2));
	}`).Bool()
	require.True(page.t, isVisible, "%s with %q is out of view", selector, text)
}

// fillInput replaces the text of the form control with the given name.
func (page *browserPage) fillInput(name, text string) {
	page.t.Helper()
	page.findElement("[name='"+name+"']", "").MustSelectAllText().MustInput(text)
}

// submitDialog submits the open dialog's form and waits for the dialog to close.
func (page *browserPage) submitDialog() {
	page.t.Helper()
	page.clickElement("dialog [type=submit]", "")
	page.waitForCount("dialog", 0)
}

// waitForPoll returns once the page has requested a URL twice, which means that a poll has been rendered.
func (page *browserPage) waitForPoll() {
	page.MustEval(`() => performance.clearResourceTimings()`)
	page.waitForCondition(`() => {
		const names = performance.getEntriesByType('resource').map(entry => entry.name);
		return new Set(names).size < names.length;
	}`)
}
