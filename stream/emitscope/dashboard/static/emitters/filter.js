// Reads what is typed into the filter: words, frequencies and ranges, every one of which must fit.

const NUMBER = String.raw`([-+]?\d+(?:[.,]\d*)?(?:e\d+)?)(?:\s*([kmg](?:hz)?|hz))?`;
const TERM = new RegExp(String.raw`${NUMBER}(?:\s*(?:-|\.\.|to)\s*${NUMBER})?(?=\s|$)|on air|\S+`, "g");
const PREFIXES = "hkmg";

/** Without case, accents, or typographic dashes and spaces. */
const plain = (text) => text.normalize("NFKD").replace(/\p{M}|\p{Cf}/gu, "").replace(/[−–—]/g, "-").toLowerCase();

/** Half of its last digit: a rounded frequency still finds a narrow carrier. */
function rounding(digits) {
  const [, decimals = "", exponent = 0] = /(?:[.,](\d*))?(?:e(\d+))?$/.exec(digits);
  return 10 ** (exponent - decimals.length) / 2;
}

/** The bands that it may mean. A number without a unit has the other's, or is in hertz; if neither has one, any. */
function bandsOf([, first, firstUnit, second, secondUnit]) {
  if (first === undefined) return [];
  const given = firstUnit ?? secondUnit;
  const bands = (given ? [given, "h"] : [...PREFIXES]).map((assumed) => {
    const [firstScale, secondScale] = [firstUnit, secondUnit].map((unit) => 1000 ** PREFIXES.indexOf((unit ?? assumed)[0]));
    const [one, other] = [first, second ?? first].map((digits) => Number(digits.replace(",", ".")));
    if (second === undefined) return [-1, 1].map((side) => (one + side * rounding(first)) * firstScale);
    return [one * firstScale, other * secondScale].sort((a, b) => a - b);
  });
  const unlikeness = (band) => Math.abs(Math.abs(band[1]) - Math.abs(band[0]));
  return given ? bands.sort((a, b) => unlikeness(a) - unlikeness(b)).slice(0, 1) : bands;
}

/** A test of an emitter. `wordsOf(emitter)` gives the text in which words are sought. */
export function filterOf(typed, wordsOf) {
  const terms = [...plain(typed).matchAll(TERM)].map((term) => ({ text: term[0], bands: bandsOf(term) }));
  return (emitter) => {
    const words = terms.length ? plain(wordsOf(emitter)) : "";
    const reaches = ([low, high]) => emitter.freq_high_hz >= low && emitter.freq_low_hz <= high;
    return terms.every(({ text, bands }) => bands.some(reaches) || words.includes(text));
  };
}
