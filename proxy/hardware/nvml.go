//go:build linux && cgo

package hardware

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"tacho/store/record"
)

var errNoDriver = errors.New("there is no NVIDIA driver (libnvidia-ml.so.1)")

type driver struct {
	mu    sync.Mutex
	lib   nvml.Interface
	ready bool
}

// NVML reads this machine's NVIDIA GPUs through libnvidia-ml.so.1. A process
// should have only one, and ends if that library crashes: see [NVMLInChild].
func NVML() Source { return &driver{lib: nvml.New()} }

func (d *driver) read(context.Context) ([]reading, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.ready {
		status := d.lib.Init()
		switch status {
		case nvml.SUCCESS:
			d.ready = true
		case nvml.ERROR_LIBRARY_NOT_FOUND:
			return nil, errNoDriver
		default:
			return nil, fmt.Errorf("the NVIDIA driver did not start (NVML status %d); try nvidia-smi", int32(status))
		}
	}
	count, status := d.lib.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("the NVIDIA driver lists no GPU (NVML status %d); try nvidia-smi", int32(status))
	}
	var gpus []reading
	for i := range count {
		// A lost GPU is left out, and the others are still read.
		if device, status := d.lib.DeviceGetHandleByIndex(i); status == nvml.SUCCESS {
			if r := d.readDevice(device); r.UUID != "" {
				r.Index = i
				gpus = append(gpus, r)
			}
		}
	}
	return gpus, nil
}

// ask calls a function only if the driver has it: calling one that it lacks
// would end the process.
func ask[T any](d *driver, symbol string, call func() (T, nvml.Return)) (value T, ok bool) {
	if d.lib.Extensions().LookupSymbol(symbol) != nil {
		return value, false
	}
	if got, status := call(); status == nvml.SUCCESS {
		return got, true
	}
	return value, false
}

func (d *driver) readDevice(device nvml.Device) (r reading) {
	r.UUID, _ = ask(d, "nvmlDeviceGetUUID", device.GetUUID)
	r.Name, _ = ask(d, "nvmlDeviceGetName", device.GetName)
	r.Driver, _ = ask(d, "nvmlSystemGetDriverVersion", d.lib.SystemGetDriverVersion)
	if v, ok := ask(d, "nvmlSystemGetCudaDriverVersion", d.lib.SystemGetCudaDriverVersion); ok {
		r.CUDA = fmt.Sprintf("%d.%d", v/1000, v%1000/10)
	}
	if v, ok := ask(d, "nvmlDeviceGetUtilizationRates", device.GetUtilizationRates); ok {
		r.UtilPercent = record.Some(float64(v.Gpu))
	}
	r.MemoryMiB = d.usedMemory(device)
	r.BandwidthGBS = d.bandwidth(device)
	r.InstantW = d.instantPower(device)
	if milliwatts, ok := ask(d, "nvmlDeviceGetPowerUsage", device.GetPowerUsage); ok {
		r.PowerW = record.Some(float64(milliwatts) / 1000)
	}
	milliwatts, ok := ask(d, "nvmlDeviceGetEnforcedPowerLimit", device.GetEnforcedPowerLimit)
	if !ok {
		milliwatts, ok = ask(d, "nvmlDeviceGetPowerManagementLimit", device.GetPowerManagementLimit)
	}
	r.PowerLimitW = record.Opt[int64]{V: int64(milliwatts / 1000), Known: ok}
	if millijoules, ok := ask(d, "nvmlDeviceGetTotalEnergyConsumption", device.GetTotalEnergyConsumption); ok {
		r.EnergyJ = record.Some(float64(millijoules) / 1000)
	}
	temperature := func() (uint32, nvml.Return) { return device.GetTemperature(nvml.TEMPERATURE_GPU) }
	if v, ok := ask(d, "nvmlDeviceGetTemperature", temperature); ok {
		r.TemperatureC = record.Some(int64(v))
	}
	reasons, ok := ask(d, "nvmlDeviceGetCurrentClocksEventReasons", device.GetCurrentClocksEventReasons)
	if !ok {
		reasons, ok = ask(d, "nvmlDeviceGetCurrentClocksThrottleReasons", device.GetCurrentClocksThrottleReasons)
	}
	r.Throttled = record.Opt[bool]{V: reasons&slowdownReasons != 0, Known: ok}
	return r
}

// usedMemory is nvidia-smi's figure. The older call adds what the driver reserves.
func (d *driver) usedMemory(device nvml.Device) record.Opt[int64] {
	if memory, ok := ask(d, "nvmlDeviceGetMemoryInfo_v2", device.GetMemoryInfo_v2); ok {
		return record.Some(int64(memory.Used >> 20))
	}
	memory, ok := ask(d, "nvmlDeviceGetMemoryInfo", device.GetMemoryInfo)
	return record.Opt[int64]{V: int64(memory.Used >> 20), Known: ok}
}

// bandwidth is 0 for unified memory, which has no bus of its own, and under MIG, where an instance gets only a part.
func (d *driver) bandwidth(device nvml.Device) int64 {
	mig, _ := ask(d, "nvmlDeviceGetMigMode", func() (int, nvml.Return) {
		current, _, status := device.GetMigMode()
		return current, status
	})
	if mig == nvml.DEVICE_MIG_ENABLE {
		return 0
	}
	bits, _ := ask(d, "nvmlDeviceGetMemoryBusWidth", device.GetMemoryBusWidth)
	megahertz, _ := ask(d, "nvmlDeviceGetMaxClockInfo", func() (uint32, nvml.Return) {
		return device.GetMaxClockInfo(nvml.CLOCK_MEM)
	})
	return peakBandwidth(bits, megahertz)
}

// peakBandwidth is in GB/s. For HBM and every GDDR alike, NVML's clock is half the rate of transfers.
func peakBandwidth(busBits, megahertz uint32) int64 {
	return int64(math.Round(float64(busBits) / 8 * 2 * float64(megahertz) / 1000))
}

func (d *driver) instantPower(device nvml.Device) record.Opt[float64] {
	field, ok := ask(d, "nvmlDeviceGetFieldValues", func() (nvml.FieldValue, nvml.Return) {
		fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_POWER_INSTANT}}
		status := device.GetFieldValues(fields)
		return fields[0], status
	})
	if !ok || nvml.Return(field.NvmlReturn) != nvml.SUCCESS {
		return record.Opt[float64]{}
	}
	milliwatts := binary.NativeEndian.Uint32(field.Value[:])
	return record.Some(float64(milliwatts) / 1000)
}
