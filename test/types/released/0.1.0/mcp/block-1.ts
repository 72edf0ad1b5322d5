import { agent } from 'coppice';

export const clerk = agent('clerk', {
  does: 'files reports',
  mcp: {
    files: {
      command: 'npx',
      args: ['-y', '@modelcontextprotocol/server-filesystem', './reports'],
      tools: ['read_text_file', 'write_file'],
      needsApproval: ['write_file'],
    },
    crm: { url: 'https://crm.example.com/mcp', headers: { Authorization: `Bearer ${process.env.CRM_TOKEN}` } },
    github: { file: '.mcp.json', needsApproval: true }, // the server "github" of that file
  },
});
