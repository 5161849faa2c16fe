// Each built-in label's name and colour. A colour never stands alone: it always has its label written on it.

export const WAVEFORMS = new Map(Object.entries({
  cw: ["Steady carrier", "#e8ecf2"], pulse: ["Pulse train", "#f5d95c"], am: ["Amplitude modulation", "#ffc9a3"],
  fm: ["Frequency modulation", "#ffc9a3"], ssb: ["Single sideband", "#ffc9a3"], lfm: ["Linear FM", "#6fd0ff"],
  fm_tri: ["Triangular FM", "#a5b4ff"], fm_sin: ["Sinusoidal FM", "#7ee8d2"], hop: ["Frequency hopper", "#ffa95c"],
  bpsk: ["Binary PSK", "#f3a6d8"], qpsk: ["Quadrature PSK", "#d0a9ff"], psk8: ["8-PSK", "#d0a9ff"], qam: ["QAM or APSK", "#d0a9ff"],
  fsk2: ["2-level FSK", "#c4e88a"], fsk4: ["4-level FSK", "#c4e88a"], mfsk: ["Multi-tone FSK", "#c4e88a"],
  ofdm: ["OFDM", "#ff9e9e"], noise: ["Noise", "#d6c7b0"], unknown: ["Unknown waveform", "#b4bfd1"],
}));
const OWN_LABELS = "#8ff0b0";

export const waveformOf = (label) => WAVEFORMS.get(label)?.[0] ?? "";
export const labelColour = (label) => WAVEFORMS.get(label)?.[1] ?? OWN_LABELS;
