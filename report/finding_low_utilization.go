package report

import "tacho/report/unit"

func lowUtilization(_ *dataset, u *Utilization) *Finding {
	const aDay = 24*3600 - minDowntime
	if !u.Real.Known || u.real >= 0.1 || u.ObservedS < aDay {
		return nil
	}
	used, driver := unit.About(u.Estimated, unit.Percent(u.Real)), ""
	if u.RealIsUpperBound {
		used = "at most " + used
	}
	if u.GPUUtil.Known {
		driver = ", though the driver shows " + unit.Percent(u.GPUUtil)
	}
	return finding(Low, 0, evidence{"real": u.Real, "effective_tok_s": u.EffectiveTokS, "gpu_util": u.GPUUtil},
		"The server generated %s of what it could over %s%s. There is room for more work, a larger model or smaller hardware.",
		used, unit.Duration(u.ObservedS), driver)
}
