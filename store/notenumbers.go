package store

import (
	"slices"

	"tacho/store/record"
)

// joinNotes numbers the notes of several databases, each of which counts from 1, as one list.
//
// It takes the earliest of each one's next, so a note about now comes last whichever host it is
// written on, and the others keep their numbers. A note that several have is listed once.
func joinNotes(lists [][]record.Note) (all []record.Note) {
	numbers := make([]map[record.Opt[int64]]record.Opt[int64], len(lists))
	for i := range numbers {
		numbers[i] = map[record.Opt[int64]]record.Opt[int64]{}
	}
	for {
		from := earliestNote(lists)
		if from < 0 {
			return all
		}
		n := lists[from][0]
		lists[from] = lists[from][1:]
		i := slices.IndexFunc(all, n.Same)
		if i < 0 {
			i = len(all)
			all = append(all, record.Note{ID: record.Some(int64(i + 1)), At: n.At, Text: n.Text})
		}
		all[i].Corrects = all[i].Corrects.Or(numbers[from][n.Corrects])
		numbers[from][n.ID] = all[i].ID
	}
}

// earliestNote returns the list whose first is the earliest, whatever their order, or -1 if all are empty.
func earliestNote(lists [][]record.Note) int {
	first := -1
	for i, list := range lists {
		if len(list) == 0 {
			continue
		}
		if first < 0 || list[0].At.Before(lists[first][0].At) ||
			list[0].At.Equal(lists[first][0].At) && list[0].Text < lists[first][0].Text {
			first = i
		}
	}
	return first
}
