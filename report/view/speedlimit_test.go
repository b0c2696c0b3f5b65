package view

import (
	"strings"
	"testing"

	"tacho/report"
	"tacho/store/record"
)

func TestTheSpeedLimitInWords(t *testing.T) {
	for want, change := range map[string]func(*report.SpeedLimit){
		"m: normal, at 75.4% of the 34.5 tok/s": func(*report.SpeedLimit) {},
		"(1,792 GB/s ÷ 52 GB, if dense)":        func(l *report.SpeedLimit) { l.AssumedDense = true },
		"(2 × 1,792 GB/s ÷ 10% of 52 GB), where 60–85% is usual; experts": func(l *report.SpeedLimit) {
			l.Verdict = report.SpeedLow
			l.TensorParallel.V = 2
			l.ActiveShare.V = 0.1
		},
		"so an assumption is wrong": func(l *report.SpeedLimit) { l.Verdict = report.SpeedAboveLimit },
		"without the setting active_share; it is a mixture of experts": func(l *report.SpeedLimit) {
			*l = report.SpeedLimit{MeasuredTokS: l.MeasuredTokS, Missing: []record.TraitKey{record.TraitActiveShare}}
		},
		"some of its weights are on the CPU": func(l *report.SpeedLimit) {
			*l = report.SpeedLimit{MeasuredTokS: l.MeasuredTokS, WeightsOnCPU: record.SomeOnCPU}
		},
	} {
		limit := &report.SpeedLimit{
			Verdict:        report.SpeedNormal,
			MeasuredTokS:   record.Some(26.0),
			LimitTokS:      record.Some(34.5),
			Share:          record.Some(0.754),
			BandwidthGBS:   record.Some(1792.0),
			TensorParallel: record.Some[int64](1),
			WeightsGB:      record.Some(52.0),
			ActiveShare:    record.Some(1.0),
		}
		change(limit)
		facts := speedLimits(&report.Utilization{Models: []report.ModelUse{{Model: "m", SpeedLimit: limit}}})
		if len(facts) != 1 || facts[0].Value != "26 tok/s" || !strings.Contains(facts[0].Detail, want) {
			t.Errorf("want %q in %+v", want, facts)
		}
	}
}
