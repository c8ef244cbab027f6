import js from "@eslint/js";
import globals from "globals";

export default [
    js.configs.recommended,
    { languageOptions: { globals: globals.browser } },
    { files: ["tests/**"], languageOptions: { globals: globals.node } },
    {
        rules: {
            eqeqeq: "error",
            "max-lines-per-function": ["error", 80],
            "no-eval": "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            // Names from the watched program must never be parsed as markup.
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({
                    property,
                })),
            ],
        },
    },
];
