package browsertest

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Swipe draws a finger across the window at the height y, through each of xs. All are in pixels.
func (tab *Tab) Swipe(y float64, xs ...float64) {
	tab.t.Helper()
	send := func(event input.DispatchTouchEventParams) {
		_, err := chromedp.Call(tab.ctx, input.DispatchTouchEvent, event)
		tab.check(err)
	}
	send(input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: xs[0], Y: y}}})
	for _, x := range xs[1:] {
		send(input.DispatchTouchEventParams{Type: "touchMove", TouchPoints: []*input.TouchPoint{{X: x, Y: y}}})
	}
	send(input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}})
}
