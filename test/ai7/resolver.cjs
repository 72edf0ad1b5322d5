/* global module */
const installed = process.env.COPPICE_TEST_AI7_DIR;

/** Takes the AI SDK from where version 7 is installed. Of what it shares with us there is one copy, as for a user. */
module.exports = (name, options) => {
  let { basedir } = options;
  if (/^(zod|@opentelemetry\/api)($|\/)/.test(name)) basedir = options.rootDir;
  else if (/^(ai($|\/)|@ai-sdk\/|@openrouter\/)/.test(name) && !basedir.startsWith(installed)) basedir = installed;
  return options.defaultResolver(name, { ...options, basedir });
};
