// The rules of scripts/check-page.
const js = require("@eslint/js");
const globals = require("globals");

const message = "A table's values and names must stay text.";
const parsersOfMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2023, sourceType: "module", globals: globals.browser },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...parsersOfMarkup.map((property) => ({ property, message })),
      ],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
