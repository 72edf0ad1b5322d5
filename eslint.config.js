import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const FOLDERS = ['activities', 'cli', 'client', 'store', 'transcripts', 'worker', 'workflows'];

/** Each imports only from those before it. */
const CORE_FOLDERS = ['record', 'budget', 'requests', 'children', 'commissions', 'turn', 'verbs', 'parent'];

const ONE_WAY = 'Imports run one way: see docs/architecture.md.';
const NO_NATIVE_MODULE = {
  regex: '^(@temporalio/(worker|testing|activity)|libsql|pg)$',
  message: 'The client loads no native module.',
};

const STORE_TYPES_ONLY = {
  regex: '^(\\.\\./)+store/(?!(faults|events)\\.ts)',
  allowTypeImports: true,
  message: 'The client is given an open store, and loads no database driver.',
};

const DETERMINISTIC = { regex: '^node:', message: 'Workflow code is deterministic.' };
const NO_IO = { regex: '^[^.]', message: 'The core does no I/O.' };

/** For a subfolder: what it may import from the folder that it is in. */
const upwardsOnlyTo = (allowed) => ({ regex: `^\\.\\./(?!\\.\\./|${allowed})`, message: ONE_WAY });

/** Lets `files` import from the named folders and from workflows/protocol, and from no other folder of ours. */
function mayImport(files, allowed, ...packages) {
  const barred = FOLDERS.filter((folder) => !allowed.includes(folder)).join('|');
  const patterns = [{ regex: `^(\\.\\./)+(${barred})/(?!protocol/)`, message: ONE_WAY }, ...packages];
  return { files, rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

export default defineConfig(
  {
    ignores: [
      'dist',
      'workflows/released',
      'test/types/from-docs',
      'test/types/released',
      '.coppice',
      '**/node_modules',
    ],
  },
  js.configs.recommended,
  ts.configs.recommended,
  {
    files: FOLDERS.map((folder) => `${folder}/**`),
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    files: ['**/*.{js,mjs,cjs}'],
    languageOptions: { globals: { process: true, console: true, URL: true, performance: true } },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  mayImport(['cli/**'], ['cli', 'client', 'store', 'worker']),
  mayImport(['worker/**'], ['worker', 'activities', 'client', 'store', 'transcripts']),
  mayImport(['activities/**'], ['activities', 'store', 'transcripts']),
  mayImport(['transcripts/**'], ['transcripts', 'store'], NO_NATIVE_MODULE, STORE_TYPES_ONLY),
  mayImport(['store/**'], ['store']),
  mayImport(['client/**'], ['client', 'store', 'transcripts'], NO_NATIVE_MODULE, STORE_TYPES_ONLY),
  mayImport(
    ['client/operations/**'],
    ['client', 'store', 'transcripts'],
    NO_NATIVE_MODULE,
    STORE_TYPES_ONLY,
    upwardsOnlyTo('errors.ts|transport/'),
  ),
  mayImport(
    ['client/transport/**'],
    ['client', 'store'],
    NO_NATIVE_MODULE,
    STORE_TYPES_ONLY,
    upwardsOnlyTo('errors.ts'),
  ),
  mayImport(['workflows/**'], ['workflows'], DETERMINISTIC),
  mayImport(['workflows/protocol/**'], [], DETERMINISTIC, { regex: '^\\.\\./', message: ONE_WAY }),
  mayImport(['workflows/shell/**'], [], DETERMINISTIC, upwardsOnlyTo('core/|protocol/')),
  mayImport(['workflows/core/*.ts'], [], NO_IO, upwardsOnlyTo('protocol/')),
  CORE_FOLDERS.map((folder, index) =>
    mayImport(
      [`workflows/core/${folder}/**`],
      [],
      NO_IO,
      upwardsOnlyTo(`(${CORE_FOLDERS.slice(0, index).join('|')})/`),
      {
        regex: '^\\.\\./\\.\\./(?!protocol/)',
        message: ONE_WAY,
      },
    ),
  ),
);
