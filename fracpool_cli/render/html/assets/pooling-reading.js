// The input or output that is pointed at, in words.

import { h } from "./dom.js";
import { factList } from "./source.js";
import { flatIndex, lengthOf, placeOfIndex, placesIn, product, samePlace, sum } from "./spans.js";
import { capitalised, counted, distinctTexts, shortText, spansText } from "./text.js";
import { windowFigure } from "./window-table.js";

const MOST_NAMED = 4;
const MOST_COMPARED = 40;
const MOST_SEARCHED = 10000;

/** The operator in a few sentences. */
export function introduction(state) {
  const { result, rule } = state;
  const sentences = [windowsText(state)];
  if (result.weighted) {
    sentences.push("An element that an edge cuts counts by its share on each side.");
  }
  if (!rule) return [...sentences, "Each makes one output."].join(" ");
  const { resultWord, rankedBy, leftOut } = rule;
  if (!rule.hasWinner) {
    sentences.push(`Each output is the ${rule.noun} of one window.`);
  } else if (rule.countsVotes) {
    const what = rankedBy && !rule.ranksClasses ? `value in ${rankedBy}` : (rankedBy ?? "value");
    sentences.push(`Each hands its commonest ${what}, the winner, to one output.`);
  } else if (rule.ranksClasses) {
    sentences.push("Each hands one of its classes, the winner, to one output.");
  } else if (resultWord) {
    const what = rankedBy ? "pixel" : "value";
    sentences.push(`Each hands its ${resultWord} ${what}, the winner, to one output.`);
  } else {
    sentences.push(`Each hands what ranks first by ${rankedBy}, the winner, to one output.`);
  }
  sentences.push(...rule.sentences);
  if (leftOut.length) sentences.push(`${capitalised(leftOut.join(" and "))} do not count.`);
  return sentences.join(" ");
}

function windowsText({ source, result }) {
  const unit = source.flat ? "long" : "a side";
  if (result.weighted) {
    const steps = source.flat
      ? [result.exactStep(-1)]
      : result.axes.map((_, at) => result.exactStep(at));
    const texts = [...new Set(steps.map((step) => shortText(step, 5)))];
    return `The input is cut into windows ${texts.join(" by ")} elements ${unit}.`;
  }
  const [least, most] = result.sides;
  let size = `${counted(most, "element")} ${unit}`;
  if (least < most) size = `${least} ${most === least + 1 ? "or" : "to"} ${size}`;
  if (result.overlap) return `Overlapping windows, ${size}, lie on the input.`;
  if (result.coverage !== "100%") return `Windows ${size} lie on the input, with gaps.`;
  return `The input is cut into windows ${size}.`;
}

export function reading(state) {
  const { rule, result, output } = state;
  const hasWindow = rule && state.outputs.every(lengthOf);
  const members = hasWindow ? rule.members(result, output) : null;
  const words = state.side === "output" ? outputWords(state, members) : inputWords(state, members);
  return [h("div.words", {}, words), hasWindow && windowFigure(state, members)];
}

function title({ source }, name, raster, place) {
  const value = raster && [" = ", h("strong.value", {}, source.text(raster, place))];
  return h("h2", {}, h("span.place", {}, `${name} ${source.where(place)}`), value);
}

/** A line may break between two spans, but not within one. */
function boxWords(source, box) {
  const parts = spansText(box, source.placeNouns).split(/(?<=,) /);
  return h("b.window", {}, ...parts.map((part, at) => [at > 0 && " ", h("span", {}, part)]));
}

const thatCount = (members) => members.filter(({ leftOut }) => !leftOut);
const memberAt = (members, place) => members.find((member) => samePlace(member.place, place));
const sameKey = (a, b) => a.key === b.key || Object.is(a.key, b.key);
const times = (count) => (count === 1 ? "once" : `${count} times`);

function outputWords(state, members) {
  const { source, result, output } = state;
  const winner = result.winner(output);
  const centre = result.extent(output).map(([start, stop]) => (start + stop - 1) / 2);
  const facts = result.raster ? source.facts(result.raster, output, centre) : [];
  if (result.winners) facts.unshift(["Mask", String(winner ? flatIndex(winner, source) : -1)]);
  const outcome = result.winners ? winnerWords(state, winner, members) : arithmetic(state, members);
  return [
    title(state, "Output", result.raster, output),
    h("p", {}, originWords(state, members), leftOutWords(members), h("br"), outcome),
    result.theirs && theirWords(state),
    state.differsFromFirst(output) && firstSchemeWords(state),
    factList(facts),
  ];
}

function originWords({ source, result, output, rule }, members) {
  const window = result.window(output);
  const where = boxWords(source, window);
  const size = product(window.map(lengthOf));
  if (result.layerCount > 1) {
    return [`Through ${result.layerCount} layers, it draws on `, where, "."];
  }
  if (!rule) return ["Its window is ", where, `: ${counted(size, "element")}.`];
  if (size === 1) return ["Its window is just ", where, "."];
  if (source.isMissing(result.raster, output)) return ["Its window is ", where, "."];
  if (source.text(result.raster, output) === "NaN" && !rule.rankedBy) {
    const hasNan = members?.some(({ key }) => Number.isNaN(key));
    return [hasNan ? "There is a NaN in " : "Its window is ", where, "."];
  }
  const noun = rule.lumaWeights ? "pixel" : "value";
  let what = rule.resultWord ? `the ${rule.resultWord}` : "one";
  if (rule.isReversed) what += ", once scaled,";
  if (result.weighted) what = `the weighted ${rule.noun}`;
  if (!members) return [`It is ${what} of the ${noun}s that count in `, where, "."];
  const counting = thatCount(members);
  if (counting.some(({ weight }) => weight !== 1)) what = `the weighted ${rule.noun}`;
  const that = counting.length < size ? " counted" : "";
  return [`It is ${what} of the ${counted(counting.length, noun)}${that} in `, where, "."];
}

/** "Left out: 2 transparent pixels." */
function leftOutWords(members) {
  const reasons = (members ?? []).map(({ leftOut }) => leftOut).filter(Boolean);
  if (!reasons.length) return null;
  const countOf = (reason) => counted(reasons.filter((each) => each === reason).length, reason);
  return ` Left out: ${[...new Set(reasons)].map(countOf).join(" and ")}.`;
}

function winnerWords(state, winner, members) {
  if (!winner) return "There is no winner, as the window has nothing but NaN or missing values.";
  const where = h("b.winner", {}, state.source.where(winner));
  return ["The winner is at ", where, members && whyItWon(state, winner, thatCount(members)), "."];
}

function whyItWon({ source, rule }, winner, members) {
  const best = memberAt(members, winner);
  if (!best) return null;
  const equals = members.filter((member) => sameKey(member, best));
  if (rule.countsVotes) {
    const votes = new Map();
    for (const { key } of members) votes.set(key, (votes.get(key) ?? 0) + 1);
    const asCommon = [...votes.values()].filter((count) => count === equals.length);
    const tie = asCommon.length > 1 ? ", and of equally common values the first wins" : "";
    return `. It occurs ${times(equals.length)}${tie}`;
  }
  let words = "";
  if (rule.lumaWeights || rule.rankChannel !== null) {
    const keys = [best, ...members.slice(0, MOST_COMPARED)].map(({ key }) => key);
    words = `, with ${distinctTexts(keys, 5)[0]} in ${rule.rankedBy}`;
  }
  if (equals.length < 2) return words;
  const isFirst = equals.every(
    ({ place }) => flatIndex(place, source) >= flatIndex(winner, source),
  );
  return `${words}: ${equals.length} tie, and ${isFirst ? "the first" : "a later one"} wins`;
}

/** How a mean comes about. It is left unsaid unless it does lead to the output. */
function arithmetic({ source, result, output, rule }, members) {
  if (!members || source.isMissing(result.raster, output)) return null;
  const counting = thatCount(members);
  const isWeighted = counting.some(({ weight }) => weight !== 1);
  const weighsByAlpha = counting.some(({ weight, share }) => weight !== share);
  const weights = sum(counting.map(({ weight }) => weight));
  const total = sum(counting.map(({ weight, key }) => weight * Number(key)));
  const basis = weighsByAlpha ? "A pixel's weight grows with its alpha. " : "";
  if (rule.addsUp) return isWeighted ? `${basis}Each counts times its weight.` : null;
  const [mean, stored] = [total / weights, Number(result.raster.values.at(source.index(output)))];
  if (!(Math.abs(total) < Number.MAX_SAFE_INTEGER) || !Number.isFinite(mean)) return basis;
  const [top, bottom] = [shortText(total, 9), shortText(weights, 6)];
  const quotient = isWeighted
    ? `${basis}Weighted sum ${top} / total weight ${bottom}`
    : `Sum ${top} / ${bottom}`;
  if (result.raster.values.dtype.startsWith("float")) {
    return Math.abs(mean - stored) <= 0.01 * Math.abs(stored) ? `${quotient}.` : basis;
  }
  const error = Number(Math.abs(mean - stored).toFixed(9));
  if (error === 0) return `${quotient} = ${stored}.`;
  const exact = `${quotient} = ${distinctTexts([mean, stored], 6)[0]}`;
  if (error < 0.5) return `${exact}, rounded to the nearest whole number.`;
  if (error === 0.5 && stored % 2 === 0) return `${exact}, and a half rounds to the even number.`;
  // Right next to a half, the pooling's own floats may round the other way.
  if (error <= 0.501) return `${exact}, rounded to ${stored}.`;
  const avoidsMissing = error <= 1 && rule.leftOut.includes("missing values");
  return avoidsMissing ? `${exact}, moved to ${stored} so as not to read as missing.` : basis;
}

function theirWords({ source, result, output }) {
  const { theirs } = result;
  const index = source.index(output);
  let found = theirs.values.text(index);
  if (theirs.mask) {
    const mask = Number(theirs.mask.at(index));
    found += `, with mask ${mask}`;
    if (mask >= 0 && mask < product(source.size)) {
      found += ` (${source.where(placeOfIndex(mask, source))})`;
    }
  }
  if (theirs.differs.at(index)) return h("p.differs", {}, `Theirs differs: ${found}.`);
  return h("p", {}, `Theirs agrees: ${found}.`);
}

function firstSchemeWords({ source, firstResult, variants, output }) {
  const where = spansText(firstResult.window(output), source.placeNouns);
  return h("p.differs", {}, `Differs from ${variants[0].facts[0]}, where it is ${where}.`);
}

function inputWords(state, members) {
  const { source, input } = state;
  const facts = source.raster ? source.facts(source.raster, input) : [];
  return [
    title(state, "Input", source.raster, input),
    h("p", {}, readerWords(state, members)),
    factList([["Index", String(flatIndex(input, source))], ...facts]),
  ];
}

/** Which outputs saw the input pointed at, and what it gave them. */
function readerWords(state, members) {
  const { source, result, rule, input, outputs } = state;
  const count = product(outputs.map(lengthOf));
  if (!count) return "Nothing read it: it lies in a gap between the windows.";
  const who = count === 1 ? "the output at " : `${counted(count, "output")}, at `;
  const seen = [`Seen by ${who}`, boxWords(source, outputs), ". "];
  const readers = placesIn(outputs, MOST_SEARCHED);
  const wins = (output) => samePlace(input, result.winner(output) ?? []);
  const won = readers.filter(wins);
  const leftOut = members ? memberAt(members, input)?.leftOut : rule?.reasonLeftOut(input);
  if (!won.length && leftOut) return [seen, `${capitalised(leftOut)}s do not count.`];
  if (result.weighted && count > 1) {
    const shares = readers.map((output) => shortText(result.share(output, input), 5));
    return [seen, `It is shared, with the weights ${shares.join(", ")}.`];
  }
  if (!result.winners) return seen;
  if (!won.length) return [seen, "It did not win", count === 1 && whyItLost(state, members), "."];
  if (count === 1) return [seen, h("b.winner", {}, "It won"), "."];
  if (won.length === count) return [seen, h("b.winner", {}, "It won"), " all of them."];
  const named = won.slice(0, MOST_NAMED).map((output) => source.where(output));
  const more = won.length > MOST_NAMED ? " and more" : "";
  return [seen, h("b.winner", {}, "It won"), ` at ${named.join("; ")}${more}.`];
}

/** The number or the rule that decided against the input pointed at. */
function whyItLost({ source, result, rule, input, output }, members) {
  const winner = result.winner(output);
  if (!winner) return "";
  const where = source.where(winner);
  const [own, best] = [input, winner].map((place) => ({ key: rule.key(place) }));
  if (own.key === undefined || best.key === undefined) return `: the one at ${where} did`;
  const [ownText, bestText] = rule.byColour
    ? [own.key, best.key]
    : distinctTexts([own.key, best.key], 5);
  const turn = flatIndex(winner, source) < flatIndex(input, source) ? "first" : "later";
  const byNumber = rule.lumaWeights || rule.rankChannel !== null;
  if (sameKey(own, best)) {
    const tie = `: it ties with ${where}${byNumber ? `, at ${ownText} in ${rule.rankedBy}` : ""}`;
    if (result.layerCount > 1) return `${tie}, which an earlier layer put ahead`;
    return `${tie}, which comes ${turn}`;
  }
  if (Number.isNaN(best.key)) return `: a NaN always wins, and there is one at ${where}`;
  if (rule.countsVotes) {
    if (!members) return `: ${bestText} at ${where} did, by how often it occurs`;
    const votesFor = (one) => thatCount(members).filter((other) => sameKey(one, other)).length;
    const [ours, theirs] = [votesFor(own), votesFor(best)];
    if (ours === theirs) return `: ${bestText} also occurs ${times(ours)}, and comes first`;
    return `: ${ownText} occurs ${times(ours)}, and ${bestText} occurs ${times(theirs)}`;
  }
  if (rule.ranksClasses) {
    const reason = rule.sentences[0] ?? "The higher class wins.";
    return `: class ${bestText} at ${where} comes before class ${ownText}. ${reason.slice(0, -1)}`;
  }
  if (byNumber) return `: it has ${ownText} in ${rule.rankedBy}, against ${bestText} at ${where}`;
  const lost = `: ${source.text(result.raster, output)} at ${where} did`;
  return rule.isReversed ? `${lost}, as the scale is negative` : lost;
}
