// A librtlsdr with no dongle, for the real rtl_tcp and SoapyRTLSDR to load. It is an R820T that starts at 100 MHz,
// and hears noise and the signals in $STAND_IN_SIGNALS: for each, its frequency, its FM deviation, and the share of
// every 20 ms that it is on. Like the real one it has a DC offset, and lets through aliases at the band's edges.
#include <complex.h>
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define USUAL_SIGNALS "434.02e6 0 1  99.75e6 0 1"
#define AMPLITUDE 12
#define PERIOD_S 0.02
#define TONE_HZ 1000
#define MOST_SIGNALS 64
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

struct signal {
    double hz, deviation_hz, on_share;
    double complex phasor;
};

static int read_signals(struct signal *signals) {
    const char *text = getenv("STAND_IN_SIGNALS") ?: USUAL_SIGNALS;
    int count = 0, used;
    for (struct signal *next = signals; count < MOST_SIGNALS; next++, count++, text += used) {
        if (sscanf(text, "%lf %lf %lf%n", &next->hz, &next->deviation_hz, &next->on_share, &used) < 3) break;
        next->phasor = 1;
    }
    return count;
}

// The filter is flat to 0.4 of the rate, and shut from 0.6.
static void add_signal(struct signal *signal, double complex *samples, uint32_t count, double start_s) {
    double rate = rate_hz, cycles = (signal->hz - centre_hz) / rate;
    double gain = AMPLITUDE * fmin((0.6 - fabs(cycles)) / 0.2, 1);
    double complex turn = 1;
    for (uint32_t at = 0; at < count && gain > 0; at++) {
        double time_s = start_s + at / rate;
        if (at % 16 == 0) {
            double swing = signal->deviation_hz / rate * sin(2 * M_PI * TONE_HZ * time_s);
            turn = cexp(2 * M_PI * I * (cycles + swing));
        }
        signal->phasor *= turn;
        if (time_s / PERIOD_S - floor(time_s / PERIOD_S) < signal->on_share) samples[at] += gain * signal->phasor;
    }
}

int rtlsdr_read_async(
    void *device, void (*deliver)(uint8_t *, uint32_t, void *), void *context, uint32_t buffers, uint32_t size) {
    uint32_t count = (size ?: 1 << 18) / 2;
    uint8_t *buffer = malloc(2 * count);
    double complex *samples = malloc(count * sizeof *samples);
    struct signal signals[MOST_SIGNALS];
    int signal_count = read_signals(signals);
    uint64_t noise = 1;
    double time_s = 0;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    // A whole buffer is of the tuning at its start, which is the worst that a real one can be.
    for (cancelled = 0; !cancelled; time_s += (double)count / rate_hz) {
        memset(samples, 0, count * sizeof *samples);
        for (int n = 0; n < signal_count; n++) add_signal(&signals[n], samples, count, time_s);
        for (uint32_t at = 0; at < 2 * count; at++) {
            noise = noise * 6364136223846793005 + 1442695040888963407;
            // The noise has fractions: in whole steps it would not dither, and the signals would have harmonics.
            double hiss = ((noise >> 56) + (noise >> 48 & 255) + (noise >> 40 & 255)) / 32.0;
            buffer[at] = 118 + ((double *)samples)[at] + hiss;
        }
        long nanoseconds = due.tv_nsec + count * NANOSECONDS / rate_hz;
        due = (struct timespec){due.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        deliver(buffer, 2 * count, context);
    }
    free(buffer);
    free(samples);
    return 0;
}

#define IDLE(name) int rtlsdr_##name(void) { return 0; }
IDLE(close) IDLE(get_freq_correction) IDLE(get_index_by_serial) IDLE(get_tuner_gain) IDLE(reset_buffer)
IDLE(set_agc_mode) IDLE(set_bias_tee) IDLE(set_direct_sampling) IDLE(set_freq_correction) IDLE(set_offset_tuning)
IDLE(set_testmode) IDLE(set_tuner_bandwidth) IDLE(set_tuner_gain) IDLE(set_tuner_gain_mode) IDLE(set_tuner_if_gain)
IDLE(set_xtal_freq)
