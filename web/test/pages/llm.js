// Helpers for the page of llm.test.js.

/** As language_models.py generates. */
export const GREEDY = { maxTokens: 12, temperature: 0, stopTokens: [] };

export const collect = (items) => Array.fromAsync(items);

export async function join(pieces) {
  return (await collect(pieces)).join("");
}

export async function download(url) {
  return (await fetch(url)).blob();
}

/** Answers the `prompt` of each case, all at once. */
export function answerAll(model, cases) {
  const answer = async ({ prompt }) => {
    const all = await collect(model.generate(prompt, { ...GREEDY, logprobs: 0 }));
    return { tokens: all.map(({ token }) => token), logprobs: all.map(({ logprob }) => logprob) };
  };
  return Promise.all(cases.map(answer));
}
