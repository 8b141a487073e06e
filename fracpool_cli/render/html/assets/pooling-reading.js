// What a pooling page says: its introduction, and the answer about the cell pointed at.

import { flatIndex, placeOfIndex, placesIn, product, samePlace, sizeOf } from "./arrays.js";
import { factList, h } from "./dom.js";
import { boxText, capitalised, counted, distinctTexts, roundedText } from "./text.js";
import { PoolingWindow, windowFigure } from "./window.js";

const MOST_WINS_NAMED = 4;
const MOST_KEYS_COMPARED = 40;
const MOST_OUTPUTS_SEARCHED = 10000;

/** The operator in a few sentences. */
export function introduction(state) {
  const { result, rule } = state;
  const sentences = [windowsSentence(state)];
  if (result.weighted) {
    sentences.push("An element that an edge cuts counts by its share on each side.");
  }
  if (!rule) return [...sentences, "Each window makes one output."].join(" ");
  sentences.push(reductionSentence(rule, result), ...rule.sentences);
  if (rule.alphaWeights) sentences.push("A colour's weight is multiplied by its opacity.");
  const leftOut = rule.leftOut.join(" and ");
  if (leftOut) sentences.push(`${capitalised(leftOut)} do not count.`);
  return sentences.join(" ");
}

function windowsSentence({ source, result }) {
  const unit = source.flat ? "long" : "a side";
  const [least, most] = result.sides;
  let size = `${counted(most, "element")} ${unit}`;
  if (least < most) size = `${least} ${most === least + 1 ? "or" : "to"} ${size}`;
  if (result.layerCount > 1) {
    const layers = `Each of ${result.layerCount} layers pools the result of the one before`;
    return `${layers}, so an output draws on a region ${size}.`;
  }
  if (result.weighted) {
    const steps = result.exactSteps.slice(source.flat ? -1 : 0).map((step) => roundedText(step, 4));
    const sides = new Set(steps).size > 1 ? steps.join(" by ") : steps[0];
    return `The input is cut into windows ${sides} elements ${unit}.`;
  }
  if (result.overlap) return `Overlapping windows, ${size}, lie on the input.`;
  if (result.coverage !== "100%") return `Windows ${size} lie on the input, with gaps.`;
  return `The input is cut into windows ${size}.`;
}

function reductionSentence(rule, { weighted, layerCount }) {
  const { hasWinner, noun, countsVotes, ranksClasses, resultWord, rankedBy } = rule;
  const each = layerCount > 1 ? "Within a layer, each" : "Each";
  if (!hasWinner) return `${each} output is the ${noun} of one window.`;
  let winner = `what ranks first by ${rankedBy}`;
  const voted = rankedBy && !ranksClasses ? `value in ${rankedBy}` : (rankedBy ?? "value");
  if (countsVotes)
    winner = weighted ? `the ${voted} that covers most of it` : `its commonest ${voted}`;
  else if (ranksClasses) winner = "one of its classes";
  else if (resultWord) winner = `its ${resultWord} ${rankedBy ? "pixel" : "value"}`;
  return `${each} window hands ${winner}, the winner, to one output.`;
}

/** The words and the table about the cell pointed at. */
export function reading(state) {
  const hasWindow = state.rule && sizeOf(state.outputs) > 0;
  const window = hasWindow ? new PoolingWindow(state, state.output) : null;
  const words = state.side === "output" ? outputWords(state, window) : inputWords(state, window);
  return [h("div.words", {}, words), window && windowFigure(state, window)];
}

function title({ source }, name, raster, place) {
  const value = raster && [" = ", h("strong.value", {}, source.text(raster, place))];
  return h("h2", {}, h("span.place", {}, `${name} ${source.where(place)}`), value);
}

/** "rows 3–5, column 4", of which a line may break only after a comma. */
function boxWords(source, box) {
  const parts = boxText(box, source.placeNouns).split(/(?<=,) /);
  return h("b.window", {}, ...parts.map((part, at) => [at > 0 && " ", h("span", {}, part)]));
}

const sameKey = (a, b) => a === b || Object.is(a, b);

/** "occurs 3 times", or under weights "has a total weight of 2.4". */
function votesText({ votes, isWeighted }, key) {
  const count = votes.get(key);
  if (isWeighted) return `has a total weight of ${distinctTexts([count, ...votes.values()])[0]}`;
  return count === 1 ? "occurs once" : `occurs ${count} times`;
}

// About an output. On the page of a grid alone, `window` is null.

function outputWords(state, window) {
  const { source, result, output } = state;
  const centre = result.extent(output).map(([start, stop]) => (start + stop - 1) / 2);
  const facts = result.raster ? source.facts(result.raster, output, centre) : [];
  if (result.winners) {
    facts.unshift(["Mask", String(window.winner ? flatIndex(window.winner, source) : -1)]);
  }
  const outcome = window && (result.winners ? winnerWords(window) : arithmeticText(window));
  return [
    title(state, "Output", result.raster, output),
    h("p", {}, originWords(state, window), leftOutText(window), h("br"), outcome),
    result.theirs && theirWords(state),
    state.differsFromFirst(output) && firstSchemeWords(state),
    factList(facts),
  ];
}

/** Where the output's window lies, and what the output is of it. */
function originWords({ source, result, output, rule }, window) {
  const box = result.window(output);
  const [where, size] = [boxWords(source, box), sizeOf(box)];
  if (result.layerCount > 1) {
    return [`Through ${result.layerCount} layers, it draws on `, where, "."];
  }
  if (!window) return ["Its window is ", where, `: ${counted(size, "element")}.`];
  if (size === 1) return ["Its window is just ", where, "."];
  if (source.isMissing(result.raster, output)) return ["Its window is ", where, "."];
  if (Number.isNaN(window.value) && !rule.rankedBy) {
    const hasNan = window.members?.some(({ key }) => Number.isNaN(key));
    return [hasNan ? "There is a NaN in " : "Its window is ", where, "."];
  }
  const noun = rule.lumaWeights ? "pixel" : "value";
  let what = rule.resultWord ? `the ${rule.resultWord}` : "one";
  if (rule.isReversed) what += ", once scaled,";
  if (window.isWeighted && rule.plainArithmetic !== false) what = `the weighted ${rule.noun}`;
  if (!window.members) return [`It is ${what} of the ${noun}s that count in `, where, "."];
  const count = window.counted.length;
  const values = `${counted(count, noun)}${count < size ? " counted" : ""}`;
  return [`It is ${what} of the ${values} in `, where, "."];
}

/** "Left out: 2 transparent pixels." */
function leftOutText(window) {
  const reasons = (window?.members ?? []).map(({ leftOut }) => leftOut).filter(Boolean);
  if (!reasons.length) return null;
  const countOf = (reason) => counted(reasons.filter((each) => each === reason).length, reason);
  return ` Left out: ${[...new Set(reasons)].map(countOf).join(" and ")}.`;
}

function winnerWords(window) {
  const { source, winner, members } = window;
  if (!winner) return "There is no winner, as the window has nothing but NaN or missing values.";
  const where = h("b.winner", {}, source.where(winner));
  return ["The winner is at ", where, members && whyItWon(window), "."];
}

function whyItWon(window) {
  const { source, rule, winner, votes } = window;
  const best = rule.key(winner);
  if (rule.countsVotes) {
    if (!votes) return null;
    const asCommon = [...votes.values()].filter((count) => count === votes.get(best));
    const tie = asCommon.length > 1 ? ", and of equally common values the first wins" : "";
    return `. It ${votesText(window, best)}${tie}`;
  }
  const others = window.counted.slice(0, MOST_KEYS_COMPARED).map(({ key }) => key);
  const by =
    rule.ranksByNumber && `, with ${distinctTexts([best, ...others])[0]} in ${rule.rankedBy}`;
  const equals = window.counted.filter(({ key }) => sameKey(key, best));
  if (equals.length < 2) return by;
  const isFirst = equals.every(
    ({ place }) => flatIndex(place, source) >= flatIndex(winner, source),
  );
  return [by, `: ${equals.length} tie, and ${isFirst ? "the first" : "a later one"} wins`];
}

/** How a mean or a weighted sum comes about, where the page can redo it. */
function arithmeticText({ source, rule, result, arithmetic, isWeighted, value }) {
  if (!arithmetic || !Number.isFinite(arithmetic.exact)) return null;
  if (rule.addsUp) return isWeighted ? "Each counts times its weight." : null;
  const { total, weight, exact, resultDigits } = arithmetic;
  const [top, bottom] = [total, weight].map((number) => roundedText(number, resultDigits + 2));
  const basis = rule.weighsByAlpha ? "A pixel's weight grows with its alpha. " : "";
  const quotient = isWeighted
    ? `${basis}Weighted sum ${top} / total weight ${bottom}`
    : `Sum ${top} / ${bottom}`;
  const stored = Number(value);
  const [meanText, storedText] = [exact, stored].map((number) => roundedText(number, resultDigits));
  const mean = `${quotient} = ${meanText}`;
  if (meanText === storedText) return `${mean}.`;
  if (!result.isInteger) return `${mean}, or ${storedText} in ${source.dtype}.`;
  const error = Number(Math.abs(exact - stored).toFixed(9));
  if (error < 0.5) return `${mean}, rounded to the nearest whole number.`;
  if (error === 0.5 && stored % 2 === 0) return `${mean}, and a half rounds to the even number.`;
  // Right next to a half, the pooling's own floats may round the other way.
  if (error <= 0.501) return `${mean}, rounded to ${stored}.`;
  return `${mean}, moved to ${stored} so as not to read as missing.`;
}

function theirWords({ source, result: { theirs }, output }) {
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
  const where = boxText(firstResult.window(output), source.placeNouns);
  return h("p.differs", {}, `Differs from ${variants[0].facts[0]}, where it is ${where}.`);
}

// About an input. `window` is that of one output that saw it, if any did.

function inputWords(state, window) {
  const { source, result, input } = state;
  const isShared = result.weighted && result.layerCount === 1 && sizeOf(state.outputs) > 1;
  const facts = source.raster ? source.facts(source.raster, input) : [];
  return [
    title(state, "Input", source.raster, input),
    h("p", {}, seenByWords(state, window)),
    isShared && !window?.memberAt(input)?.leftOut && sharesList(state),
    factList([["Index", String(flatIndex(input, source))], ...facts]),
  ];
}

/** Which outputs saw the input pointed at, and what it gave them. */
function seenByWords(state, window) {
  const { source, result, rule, input, outputs } = state;
  const count = sizeOf(outputs);
  if (!count) return "Nothing read it: it lies in a gap between the windows.";
  const who = count === 1 ? "the output at " : `${counted(count, "output")}, at `;
  const seen = [`Seen by ${who}`, boxWords(source, outputs), ". "];
  const wins = (output) => samePlace(input, result.winner(output) ?? []);
  const won = placesIn(outputs, MOST_OUTPUTS_SEARCHED).filter(wins);
  const leftOut = window?.members ? window.memberAt(input)?.leftOut : rule?.reasonLeftOut(input);
  if (!won.length && leftOut) return [seen, `${capitalised(leftOut)}s do not count.`];
  if (!result.winners) return seen;
  if (!won.length) return [seen, "It did not win", count === 1 && whyItLost(state, window), "."];
  const itWon = [seen, h("b.winner", {}, "It won")];
  if (won.length === count) return [itWon, count > 1 ? " all of them." : "."];
  const named = won.slice(0, MOST_WINS_NAMED).map((output) => source.where(output));
  return [itWon, ` at ${named.join("; ")}${won.length > named.length ? " and more" : ""}.`];
}

/** A shared element's weight in each output, as that output's table has it, or else its share. */
function sharesList(state) {
  const { source, result, rule, input } = state;
  const pairs = placesIn(state.outputs).map((output) => {
    const window = rule && new PoolingWindow(state, output);
    const share = `share ${roundedText(result.share(output, input), 4)}`;
    const weight = (window?.arithmetic || window?.votes) && `weight ${window.weightText(input)}`;
    return [`Output ${source.where(output)}`, weight || share];
  });
  return h("div.shares", {}, factList(pairs));
}

/** The number or the rule that decided against the input pointed at. */
function whyItLost({ source, result, rule, input, output }, window) {
  const { winner, votes } = window;
  if (!winner) return "";
  const where = source.where(winner);
  const [own, best] = [rule.key(input), rule.key(winner)];
  if (own === undefined || best === undefined) return `: the one at ${where} did`;
  const [ownText, bestText] = rule.byColour ? [own, best] : distinctTexts([own, best]);
  if (sameKey(own, best)) {
    let tie = `: it ties with ${where}`;
    if (rule.ranksByNumber) tie += `, at ${ownText} in ${rule.rankedBy}`;
    if (result.layerCount > 1) return `${tie}, which an earlier layer put ahead`;
    const isEarlier = flatIndex(winner, source) < flatIndex(input, source);
    return `${tie}, which comes ${isEarlier ? "first" : "later"}`;
  }
  if (Number.isNaN(best)) return `: a NaN always wins, and there is one at ${where}`;
  if (rule.countsVotes) {
    if (!votes) return `: ${bestText} at ${where} did`;
    const [ours, theirs] = [votesText(window, own), votesText(window, best)];
    if (ours === theirs) return `: ${bestText} also ${ours}, and comes first`;
    return `: ${ownText} ${ours}, and ${bestText} ${theirs}`;
  }
  if (rule.ranksClasses) {
    const reason = rule.sentences[0] ?? "The higher class wins.";
    return `: class ${bestText} at ${where} comes before class ${ownText}. ${reason.slice(0, -1)}`;
  }
  if (rule.ranksByNumber) {
    return `: it has ${ownText} in ${rule.rankedBy}, against ${bestText} at ${where}`;
  }
  const lost = `: ${source.text(result.raster, output)} at ${where} did`;
  return rule.isReversed ? `${lost}, as the scale is negative` : lost;
}
