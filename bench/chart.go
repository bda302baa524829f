package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The plot's bounds. Both axes are logarithmic: 1,000 to 10,000,000 starts per second, and 0.1 ms to 1 s.
const (
	plotLeft, plotRight = 70.0, 650.0
	plotTop, plotBottom = 125.0, 425.0
	decadeCount         = 4
)

func scaleX(rate int) float64 {
	return plotLeft + (plotRight-plotLeft)*min(max(math.Log10(float64(rate))-3, 0), decadeCount)/decadeCount
}

func scaleY(ms float64) float64 {
	return plotBottom - (plotBottom-plotTop)*min(max(math.Log10(ms)+1, 0), decadeCount)/decadeCount
}

type series struct {
	name, color  string
	measurements []Measurement
}

func (r *Results) buildSeries() (all []series) {
	colors := map[System]string{systemElector: "#d55e00", systemLocker: "#cc79a7", systemRiver: "#009e73", systemTimers: "#777777"}
	isSharded := func(m Measurement) bool { return m.Shards > 1 }
	isOneShard := func(m Measurement) bool { return !isSharded(m) }
	all = []series{
		{"shardcron, sharded jobs", "#0050a0", slices.DeleteFunc(r.listPlainMeasurements(systemShardcron), isOneShard)},
		{"shardcron, one-shard jobs", "#56b4e9", slices.DeleteFunc(r.listPlainMeasurements(systemShardcron), isSharded)},
	}
	for _, system := range append(listPeerSystems(), systemTimers) {
		all = append(all, series{name: string(system), color: colors[system], measurements: r.listPlainMeasurements(system)})
	}
	return slices.DeleteFunc(all, func(s series) bool { return len(s.measurements) == 0 })
}

func (r *Results) renderChart() string {
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 485" font-family="sans-serif" font-size="13" fill="#222">
<title>p99 lateness by starts per second</title>
<rect width="900" height="485" fill="#fff"/>
<text x="70" y="26" font-size="17" font-weight="bold">p99 lateness by starts per second</text>
<text x="70" y="46">Lower and further right is better. A cross marks a rate that was not sustained.</text>
<text x="360" y="469" text-anchor="middle">starts per second</text>
`)
	for i, label := range []string{"0.1 ms", "1 ms", "10 ms", "100 ms", "1 s"} {
		rate := int(math.Pow10(i + 3))
		x, y := scaleX(rate), scaleY(math.Pow10(i-1))
		fmt.Fprintf(&svg, `<path d="M%.0f %.0fV%.0fM%.0f %.0fH%.0f" stroke="#ddd"/>`, x, plotTop, plotBottom, plotLeft, y, plotRight)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="middle">%s</text>`, x, plotBottom+20, formatCount(rate))
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="end">%s</text>`+"\n", plotLeft-10, y+4, label)
	}
	for i, s := range r.buildSeries() {
		s.draw(&svg, float64(i))
	}
	return svg.String() + "</svg>\n"
}

// draw writes the series. index selects its legend row, and the row above the plot for its unsustained rates.
func (s series) draw(svg *strings.Builder, index float64) {
	legendY, crossY := plotTop+10+46*index, plotTop-14-11*index
	var polyline string
	caption := "no rate sustained"
	for _, m := range s.measurements {
		x, y := scaleX(m.rate()), scaleY(m.P99Ms)
		if m.isSustained() {
			polyline += fmt.Sprintf("%.1f,%.1f ", x, y)
			caption = "sustained " + formatCount(m.rate()) + "/s"
			fmt.Fprintf(svg, `<circle cx="%.1f" cy="%.1f" r="4" fill="%s"/>`, x, y, s.color)
		} else {
			fmt.Fprintf(svg, `<path d="M%.1f %.1fl10 10m0-10l-10 10" stroke="%s" stroke-width="2"/>`, x-5, crossY, s.color)
		}
	}
	fmt.Fprintf(svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, polyline, s.color)
	fmt.Fprintf(svg, `<circle cx="680" cy="%.0f" r="5" fill="%s"/><text x="694" y="%.0f" font-weight="bold">%s</text>`,
		legendY-4, s.color, legendY, s.name)
	fmt.Fprintf(svg, `<text x="694" y="%.0f">%s</text>`+"\n", legendY+17, caption)
}
