package webui

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/internal/search"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

const turnsPerPage = 100

// conversationLink carries r's time, which is where the turns are looked for.
func conversationLink(r *record.Request, scope url.Values) string {
	at := r.StartedAt.UTC().Format(time.RFC3339Nano)
	return link("conversation", scope, "id", r.Conversation, "conversation", "", "at", at)
}

// A conversationPage is the turns of one.
type conversationPage struct {
	Keys  []partKey
	Shape *shape
	Turns []turnRow
	Zone  string
	// Count says which turns are listed, where they take several pages.
	Count, Previous, Next string
	// Gap says where turns may have been missed, and List leads to a search that misses none.
	Gap, List string
}

type turnRow struct {
	Link, Name, Time, Label  string
	Prompt, FirstToken, Note string
	Extents                  []extent
	Broken, Current          bool
}

func (s *Server) conversation(v *visit) error {
	id := cmp.Or(v.query.Get("id"), v.query.Get("conversation"))
	if id == "" {
		return s.conversations(v)
	}
	near := v.span.To
	if text := v.query.Get("at"); text != "" {
		var err error
		if near, err = period.Moment(text, v.now); err != nil {
			return badRequest("at: %v", err)
		}
	}
	var found *search.Conversation
	err := s.searching(v.ctx, func(source Source) (err error) {
		found, err = search.FindConversation(v.ctx, source, id, near, s.patience)
		return err
	})
	if err != nil {
		return err
	}
	if len(found.Requests) == 0 {
		return v.noConversation(id, found)
	}
	turns := turnsOf(found.Requests)
	body, err := conversationPageOf(v, turns, near)
	if err != nil {
		return err
	}
	first := &found.Requests[0]
	lasted := first.Span().Cover(found.Requests[len(turns)-1].Span())
	body.List = link("requests", pinned(url.Values{}, record.Span{From: lasted.From, To: lasted.To.Add(time.Second)}),
		"conversation", id, "order", "asc")
	if found.OpenBefore || found.OpenBeyond {
		body.Gap = "Turns were looked for " + v.searchedText(found) + ". Any others are left out."
		wide := record.Span{From: lasted.From.Add(-period.Week), To: lasted.To.Add(period.Week)}
		body.List = link("requests", pinned(url.Values{}, wide), "conversation", id, "order", "asc")
	}
	about := []string{
		clientName(s.opts.Report.Rules.Name(first)),
		modelName(first.AnsweringModel()),
		v.minuteText(lasted.From) + ", for " + unit.Duration(lasted.Duration().Seconds()),
		id,
	}
	p := page{Subtitle: strings.Join(about, " · ")}
	return s.show(v, p, v.answer(conversationAnswer(turns)), partial(s, "conversation", body))
}

func (v *visit) searchedText(found *search.Conversation) string {
	switch {
	case found.OpenBefore && found.OpenBeyond:
		return "from " + v.spanText(found.Searched)
	case found.OpenBefore:
		return "back to " + v.minuteText(found.Searched.From)
	}
	return "up to " + v.minuteText(found.Searched.To)
}

func (v *visit) noConversation(id string, found *search.Conversation) error {
	message := fmt.Sprintf("id: no request is part of the conversation %q; give its id in full, "+
		"though it may have been pruned", id)
	if found.OpenBefore || found.OpenBeyond {
		message = fmt.Sprintf("id: the conversation %q was looked for %s, and not found; "+
			"open it from one of its requests, or give a time near it as at", id, v.searchedText(found))
	}
	return fiber.NewError(http.StatusNotFound, message)
}

// conversationPageOf lists the page that is asked for, or else the one with the turn that was sent at a moment.
func conversationPageOf(v *visit, turns []turn, at time.Time) (conversationPage, error) {
	current := slices.IndexFunc(turns, func(t turn) bool { return t.StartedAt.Equal(at) })
	pages := (len(turns) + turnsPerPage - 1) / turnsPerPage
	number, err := v.number("page", max(current, 0)/turnsPerPage+1, 1, pages)
	if err != nil {
		return conversationPage{}, err
	}
	from := (number - 1) * turnsPerPage
	to := min(from+turnsPerPage, len(turns))
	body := conversationPage{Keys: keysOf(turns), Zone: v.zoneAt(turns[from].StartedAt)}
	longest := longestOf(turns[from:to])
	for i := from; i < to; i++ {
		t := &turns[i]
		body.Turns = append(body.Turns, turnRow{
			Link:       link("request", v.scope(), "id", t.ID),
			Name:       t.name(),
			Time:       v.clock(t.StartedAt, body.Zone),
			Label:      t.label(),
			Prompt:     unit.Tokens(record.Plausible(t.PromptTokens)),
			FirstToken: view.Took(t.TTFTMS),
			Note:       t.note(),
			Extents:    t.extents(longest),
			Broken:     t.broke(),
			Current:    i == current,
		})
	}
	if pages == 1 {
		return body, nil
	}
	body.Shape = shapeOf(turns, from, to)
	body.Count = fmt.Sprintf("Page %d of %d", number, pages)
	if number > 1 {
		body.Previous = link("conversation", v.query, "page", strconv.Itoa(number-1))
	}
	if number < pages {
		body.Next = link("conversation", v.query, "page", strconv.Itoa(number+1))
	}
	return body, nil
}

// conversationAnswer says whether the conversation kept its prefix, and what the cache made of that.
func conversationAnswer(turns []turn) string {
	var later, breaks, reread, prompts, cached, toldOf int64
	for i := range turns {
		t := &turns[i]
		if t.compared {
			later++
		}
		if t.broke() {
			breaks++
		}
		reread += t.tokens[partReread]
		if t.cacheKnown() {
			toldOf++
			prompts += t.PromptTokens.V
			cached += t.tokens[partCached]
		}
	}
	text := "It has " + unit.Of(int64(len(turns)), "request")
	switch {
	case breaks > 0:
		first := turns[slices.IndexFunc(turns, func(t turn) bool { return t.broke() })]
		text += ", of which " + unit.Count(breaks) + " changed what had been sent before"
		if reread > 0 {
			text += ", so the server had to read ~" + unit.Count(reread) + " tokens again"
		}
		text += ". The first was turn " + first.name() + ", with " + view.Break(first.Request) + "."
	case later > 0:
		text += ", and tacho saw none change what had been sent before."
	case len(turns) > 1:
		text += ". tacho can't tell whether they kept their prefix, as it could not compare them."
	default:
		text += ", and so nothing to repeat."
	}
	if prompts == 0 {
		return text + " The server did not say what it had cached."
	}
	text += " The cache served " + unit.Percent(record.Some(unit.Round(float64(cached)/float64(prompts), 3)))
	if toldOf < int64(len(turns)) {
		return text + " of the " + unit.Of(toldOf, "prompt") + " for which the server said."
	}
	return text + " of its prompts."
}
