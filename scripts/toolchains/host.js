// The imports of app.rs, in Node and in a page.

/** @returns {string} */
globalThis.sentence = () => "to be or not to be";

/** @param {string} line */
globalThis.report = (line) => {
  if (globalThis.document) document.body.textContent = line;
  else console.log(line);
};
