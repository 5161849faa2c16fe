// A librtlsdr with no dongle, for the real rtl_tcp and SoapyRTLSDR to load. It is an R820T that starts at 100 MHz,
// and hears noise and one carrier, at CARRIER_HZ or else a quarter of the rate below wherever it is tuned.
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CARRIER_HZ 434.02e6
#define R820T 5
#define NANOSECONDS 1000000000L

static _Atomic uint32_t centre_hz = 100000000, rate_hz = 2048000;
static atomic_bool cancelled;

uint32_t rtlsdr_get_device_count(void) { return 1; }
const char *rtlsdr_get_device_name(uint32_t index) { return "Stand-in"; }
int rtlsdr_get_tuner_type(void *device) { return R820T; }
uint32_t rtlsdr_get_center_freq(void *device) { return centre_hz; }
uint32_t rtlsdr_get_sample_rate(void *device) { return rate_hz; }

int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *product, char *serial) {
    char *fields[] = {maker, product, serial};
    for (int n = 0; n < 3; n++)
        if (fields[n]) strcpy(fields[n], "none");
    return 0;
}

int rtlsdr_open(void **device, uint32_t index) {
    *device = &cancelled;
    return 0;
}

int rtlsdr_get_tuner_gains(void *device, int *tenths_db) {
    if (tenths_db) tenths_db[0] = 0;
    return 1;
}

int rtlsdr_set_center_freq(void *device, uint32_t hz) {
    if (hz < 24e6 || hz > 1766e6) return -1;
    nanosleep(&(struct timespec){0, 20000000}, NULL);  // the tuner is on a slow bus
    centre_hz = hz;
    return 0;
}

int rtlsdr_set_sample_rate(void *device, uint32_t hz) {
    rate_hz = hz;
    return 0;
}

int rtlsdr_cancel_async(void *device) {
    cancelled = 1;
    return 0;
}

int rtlsdr_read_async(
    void *device, void (*deliver)(uint8_t *, uint32_t, void *), void *context, uint32_t buffers, uint32_t size) {
    size = size ? size : 1 << 18;
    uint8_t *buffer = malloc(size);
    uint32_t noise = 1;
    double i = 20, q = 0;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (cancelled = 0; !cancelled;) {
        double cycles = (CARRIER_HZ - centre_hz) / rate_hz, turn = 2 * M_PI * (fabs(cycles) < 0.5 ? cycles : -0.25);
        double cosine = cos(turn), sine = sin(turn);
        for (uint32_t at = 0; at < size; at += 2) {
            noise = noise * 1664525 + 1013904223;
            buffer[at] = 120.5 + i + (noise >> 28);
            buffer[at + 1] = 120.5 + q + (noise >> 24 & 15);
            double turned = i * cosine - q * sine;
            q = i * sine + q * cosine, i = turned;
        }
        long nanoseconds = due.tv_nsec + size / 2 * NANOSECONDS / rate_hz;
        due = (struct timespec){due.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        deliver(buffer, size, context);
    }
    free(buffer);
    return 0;
}

#define IDLE(name) int rtlsdr_##name(void) { return 0; }
IDLE(close) IDLE(get_freq_correction) IDLE(get_index_by_serial) IDLE(get_tuner_gain) IDLE(reset_buffer)
IDLE(set_agc_mode) IDLE(set_bias_tee) IDLE(set_direct_sampling) IDLE(set_freq_correction) IDLE(set_offset_tuning)
IDLE(set_testmode) IDLE(set_tuner_bandwidth) IDLE(set_tuner_gain) IDLE(set_tuner_gain_mode) IDLE(set_tuner_if_gain)
IDLE(set_xtal_freq)
