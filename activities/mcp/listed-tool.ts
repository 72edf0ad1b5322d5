import type { Tool } from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { jsonSchema, type Schema } from 'ai';
import type { Redact } from './secrets.ts';

export interface ListedTool {
  name: string;
  description?: string;
  inputSchema: Schema<unknown>;
}

export function toListedTool({ name, title, description = title, inputSchema }: Tool, redact: Redact): ListedTool {
  // OpenAI refuses an object schema without `properties`.
  const json = JSON.stringify({ properties: {}, ...inputSchema });
  const schema = JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? redact(value) : value)) as object;
  let problemWith: ((input: unknown) => string | undefined) | undefined;
  return {
    name,
    description: description && redact(description),
    inputSchema: jsonSchema(schema, {
      validate(value) {
        const problem = (problemWith ??= compile(schema))(value);
        return problem === undefined ? { success: true, value } : { success: false, error: new Error(problem) };
      },
    }),
  };
}

function compile(schema: object): (input: unknown) => string | undefined {
  try {
    const validate = new AjvJsonSchemaValidator().getValidator(schema);
    return (input) => validate(input).errorMessage;
  } catch {
    // The server checks its input too, so a schema that we cannot compile need not cost the tool.
    return () => undefined;
  }
}
