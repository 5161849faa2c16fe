// A SoapySDR driver with no radio. Sample n is (n, -n). The file named by `script` says what each read does.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <SoapySDR/Version.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <thread>

class Scripted : public SoapySDR::Device {
    std::ifstream script;
    bool timed;
    double rate = 1e6, centre = 1e8, gain = 1;
    long long next = 0;

public:
    Scripted(const SoapySDR::Kwargs &args) : script(args.at("script")), timed(args.count("timed")) {
        if (!script) throw std::runtime_error("no such radio");
        std::remove(args.at("script").c_str());
    }
    void setSampleRate(int, size_t, double value) override { rate = std::round(value / 1e3) * 1e3; }
    double getSampleRate(int, size_t) const override { return rate; }
    void setFrequency(int, size_t, double value, const SoapySDR::Kwargs &) override { centre = value; }
    double getFrequency(int, size_t) const override { return centre; }
    void setGain(int, size_t, double value) override { gain = value; }
    SoapySDR::Stream *setupStream(
        int direction, const std::string &format, const std::vector<size_t> &, const SoapySDR::Kwargs &) override {
        if (direction != SOAPY_SDR_RX || format != "CF32") throw std::runtime_error("receives CF32 only");
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    int readStream(SoapySDR::Stream *, void *const *buffers, size_t, int &flags, long long &timeNs, long) override {
        std::string step;
        double value = 0;
        script >> step >> value;
        if (step == "fail") return SOAPY_SDR_STREAM_ERROR;
        if (step == "tune") centre = value;
        if (step == "overflow") return next += value, SOAPY_SDR_OVERFLOW;
        if (step != "read") return std::this_thread::sleep_for(std::chrono::milliseconds(150)), SOAPY_SDR_TIMEOUT;
        flags = timed ? SOAPY_SDR_HAS_TIME : 0;
        timeNs = std::llround(next * 1e9 / rate);
        auto samples = static_cast<std::complex<float> *>(buffers[0]);
        for (int n = 0; n < value; n++, next++) samples[n] = std::complex<float>(gain * next, -gain * next);
        return value;
    }
};

static SoapySDR::Registry registered(
    "scripted", [](const SoapySDR::Kwargs &args) { return SoapySDR::KwargsList{args}; },
    [](const SoapySDR::Kwargs &args) -> SoapySDR::Device * { return new Scripted(args); }, SOAPY_SDR_ABI_VERSION);
