package perf

import (
	"cmp"
	"math"
	"slices"
)

// chain links each turn to the one before it. Then, for a sender that waits on its answers, it links
// each new start to the job whose end it followed.
func chain(jobs []Job) {
	byConversation := map[int][]int{}
	bySender := map[int][]int{}
	for i := range jobs {
		job := &jobs[i]
		job.follows = false
		job.next = 0
		job.loops = false
		if job.Untimed {
			continue
		}
		bySender[job.Sender] = append(bySender[job.Sender], i)
		if job.Conversation != 0 {
			byConversation[job.Conversation] = append(byConversation[job.Conversation], i)
		}
	}
	for _, turns := range byConversation {
		link(jobs, turns, unfollowedEnds(jobs, turns))
	}
	for _, own := range bySender {
		ends := unfollowedEnds(jobs, own)
		starts := slices.DeleteFunc(own, func(i int) bool { return jobs[i].follows })
		if !waitsOnAnswers(jobs, starts, ends) {
			continue
		}
		link(jobs, starts, ends)
		for _, i := range starts {
			jobs[i].loops = true
		}
	}
}

// unfollowedEnds returns, in order, when those of some jobs ended that have no follower yet.
func unfollowedEnds(jobs []Job, indexes []int) arrivals {
	ends := make(arrivals, 0, len(indexes))
	for _, index := range indexes {
		if job := &jobs[index]; job.next == 0 {
			ends = append(ends, arrival{at: job.At + job.Latency, index: index})
		}
	}
	slices.SortStableFunc(ends, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	return ends
}

// waitsOnAnswers goes by two signs. Independent requests come as often just before an end as just after
// one, and those of a sender that is at work much of the time now and then overlap.
func waitsOnAnswers(jobs []Job, own []int, ends arrivals) bool {
	var prompt, overlapping, expected float64
	ended := 0
	for i, index := range own {
		job := &jobs[index]
		for ended < len(ends)-1 && ends[ended].at <= job.At {
			ended++
		}
		if ended > 0 && 5*(job.At-ends[ended-1].at) < ends[ended].at-job.At {
			prompt++
		}
		if ended < i {
			overlapping++
		}
		if i > 0 {
			expected += 1 - math.Exp(-jobs[own[i-1]].Latency/max(job.At-jobs[own[i-1]].At, 1e-3))
		}
	}
	count := float64(len(own))
	return count >= 5 && (prompt >= 0.6*count || expected >= max(5, 0.2*count) && overlapping <= 0.02*count)
}

func link(jobs []Job, own []int, ends arrivals) {
	// After a longer pause a request is a new start, such as a person's next task.
	const longestPause = 60
	var unanswered arrivals
	for _, index := range own {
		job := &jobs[index]
		for ; len(ends) > 0 && ends[0].at <= job.At && ends[0].index < index; ends = ends[1:] {
			unanswered = append(unanswered, ends[0])
		}
		if n := len(unanswered); n > 0 && job.At-unanswered[n-1].at <= longestPause {
			job.follows = true
			job.pause = job.At - unanswered[n-1].at
			jobs[unanswered[n-1].index].next = index - unanswered[n-1].index
			unanswered = unanswered[:n-1]
		}
	}
}
