import { stringify } from 'csv-stringify/sync';
import { Fields } from './extract.ts';

export type Row = { file: string } & Fields;

export function toCsv(rows: Row[]): string {
  return stringify(rows, {
    header: true,
    columns: ['file', ...Object.keys(Fields.shape)],
    cast: { boolean: String, object: (value) => (Array.isArray(value) ? value.join('; ') : JSON.stringify(value)) },
    // Without a byte order mark, Excel reads UTF-8 in the system's code page.
    bom: true,
    record_delimiter: 'windows',
    quoted: true,
    // Puts an apostrophe before a cell that a spreadsheet would run.
    escape_formulas: true,
  });
}
